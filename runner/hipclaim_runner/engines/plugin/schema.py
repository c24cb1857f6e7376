"""hipDNN's FlatBuffers schemas: each table's fields in the order of their slots.

A field is `name:type`. A bare name is the `i64` field `name_tensor_uid`, which must be given.
`?` marks one that may be absent, and for which 0 is a value. Defaults need no entry, since a field
that is given is always written.
"""

from functools import cache
from typing import NamedTuple

from hipclaim.graph.node import PORT_SUFFIX

# Each is an `i8` that counts from 0.
ENUMS = {
    "DataType": """unset float half bfloat16 double uint8 int32 int8 fp8_e4m3 fp8_e5m2 fp8_e8m0
        fp4_e2m1 fp6_e2m3 fp6_e3m2 int4 int64 boolean fp8_e4m3_fnuz fp8_e5m2_fnuz""",
    "PointwiseMode": """unset abs add add_square binary_select ceil cmp_eq cmp_ge cmp_gt cmp_le
        cmp_lt cmp_neq div elu_bwd elu_fwd erf exp floor gelu_approx_tanh_bwd gelu_approx_tanh_fwd
        gelu_bwd gelu_fwd gen_index identity log logical_and logical_not logical_or max_op min_op
        mul neg reciprocal relu_bwd relu_fwd rsqrt sigmoid_bwd sigmoid_fwd sin softplus_bwd
        softplus_fwd sqrt sub swish_bwd swish_fwd tan tanh_bwd tanh_fwd""",
    "ConvMode": "unset convolution cross_correlation",
    "NormFwdPhase": "not_set inference training",
    "ReductionMode": "not_set add mul min max amax avg norm1 norm2 mul_no_zeros",
    "ResampleMode": "not_set maxpool avgpool_exclude_padding avgpool_include_padding",
    "PaddingMode": "padding_not_set neg_inf_pad zero_pad",
    "DiagonalAlignment": "top_left bottom_right",
    "Implementation": "auto composite unified",
    "MoeMode": "none gather scatter",
    "GateDomain": "log linear",
    "Activation": "identity silu",
}

# As `struct` packs them.
SCALARS = {"bool": "?", "u8": "B", "i8": "b", "i32": "i", "i64": "q", "f32": "f", "f64": "d"}
_TENSOR_VALUES = {
    "Float32Value": "f",
    "Float16Value": "f",
    "BFloat16Value": "f",
    "Float8Value": "B",
    "Int32Value": "i",
    "Float64Value": "d",
    "Int64Value": "q",
    "BoolValue": "?",
}
STRUCTS = {"Version": "III", "Uuid": "16B", **_TENSOR_VALUES}

_PADDED = "pre_padding:[i64] post_padding:[i64] stride:[i64]"
_CONV = f"{_PADDED} dilation:[i64] conv_mode:ConvMode"
_POOL = f"{_PADDED} window:[i64] resample_mode:ResampleMode padding_mode:PaddingMode"
_MASK = """alibi_mask:bool padding_mask:bool causal_mask:bool causal_mask_bottom_right:bool
    dropout_probability:f32? attn_scale_value:f32? left_bound:i64? right_bound:i64?"""
_DROPOUT = "seed? offset? dropout_mask? dropout_scale?"
_DELTA = """q k v g beta cu_seqlens initial_state? a_log? dt_bias? state_indices? o final_state?
    state_checkpoints? scale:f32? output_final_state:bool use_qk_l2norm:bool
    checkpoint_every_n_tokens:i64 use_beta_sigmoid:bool allow_neg_eigval:bool safe_gate:bool
    gate_domain:GateDomain"""
_DELTA_END = "batch_invariant:bool overwrite_initial_state:bool"

# In the order of their tags.
NODES = {
    "BatchnormInferenceAttributes": "x mean inv_variance scale bias y",
    "PointwiseAttributes": """operation:PointwiseMode relu_lower_clip:f32? relu_upper_clip:f32?
        relu_lower_clip_slope:f32? axis? in_0 in_1? in_2? out_0 swish_beta:f32? elu_alpha:f32?
        softplus_beta:f32?""",
    "BatchnormBackwardAttributes": """dy x mean? inv_variance? scale peer_stats_tensor_uid:[i64]
        dx dscale dbias""",
    "BatchnormAttributes": """x scale bias epsilon peer_stats_tensor_uid:[i64] prev_running_mean?
        prev_running_variance? momentum? y mean? inv_variance? next_running_mean?
        next_running_variance?""",
    "ConvolutionFwdAttributes": f"x w y {_CONV}",
    "ConvolutionBwdAttributes": f"dy w dx {_CONV}",
    "ConvolutionWrwAttributes": f"x dy dw {_CONV}",
    "BatchnormInferenceAttributesVarianceExt": "x mean variance scale bias y epsilon",
    "MatmulAttributes": "a b c",
    "RMSNormAttributes": "x scale epsilon y bias? inv_rms? forward_phase:NormFwdPhase",
    "LayernormAttributes": """x scale bias epsilon y normalized_dim_count:i64 mean? inv_variance?
        forward_phase:NormFwdPhase""",
    "SdpaAttributes": f"""q k v o attn_mask? scale? seq_len_q? seq_len_kv? {_DROPOUT}
        page_table_k? page_table_v? block_mask? sink_token? descale_q? descale_k? descale_v?
        descale_s? scale_s? scale_o? stats? max? sum_exp? rng_dump? amax_s? amax_o?
        generate_stats:bool? {_MASK} max_seq_len_kv:i32? diagonal_alignment:DiagonalAlignment
        mma_core_mode:DataType implementation:Implementation""",
    "BlockScaleDequantizeAttributes": "x scale y block_size:[i32] is_negative_scale:bool",
    "BlockScaleQuantizeAttributes": "x y scale block_size:i32 axis:i64? transpose:bool",
    "SdpaBackwardAttributes": f"""q k v o do stats dq dk dv scale? attn_mask? seq_len_q?
        seq_len_kv? {_DROPOUT} dropout_scale_inv? dbias? {_MASK}
        diagonal_alignment:DiagonalAlignment sink_token? dsink_token? rng_dump?
        is_deterministic_algorithm:bool max_total_seq_len_q:i64? max_total_seq_len_kv:i64?""",
    "CustomOpAttributes": """custom_op_id:str input_tensor_uids:[i64] output_tensor_uids:[i64]
        data:[u8]""",
    "RMSNormBackwardAttributes": "dy x scale inv_rms dx dscale dbias?",
    "ReductionAttributes": "mode:ReductionMode in out is_deterministic:bool",
    "ResampleFwdAttributes": f"x y index? {_POOL} generate_index:bool?",
    "LayernormBackwardAttributes": """dy x scale mean? inv_variance? epsilon? dx dscale dbias
        normalized_dim_count:i64""",
    "ResampleBwdAttributes": f"dy dx index? {_POOL}",
    "MoeGroupedMatmulAttributes": """token weight first_token_offset token_index? token_ks? output
        mode:MoeMode top_k:i32""",
    "MoeGroupedMatmulBwdAttributes": "doutput token first_token_offset dweight",
    "GdnAttributes": f"{_DELTA} {_DELTA_END}",
    "KdaAttributes": f"{_DELTA} gate_lower_bound:f32? {_DELTA_END}",
    "RopeAttributes": "x freqs y output_scale:f32 rope_dim:i64 rope_offset_ext:i64?",
    "SoftmaxAttributes": "p s stats? stats_use_log2:bool",
    "TopkAttributes": "x indices values? k:i64 largest:bool",
    "GatherAttributes": "x indices y axis:i64",
    "PagedCacheStoreAttributes": "x slot_mapping container scale?",
    "CausalConv1dAttributes": """x weight cu_seqlens y bias? initial_state? state_indices?
        final_state? activation:Activation""",
    "MoeRoutingAttributes": "topk_ids first_token_offset token_index token_ks num_experts:i64",
}

TABLES = {
    "Graph": """name:str compute_data_type:DataType intermediate_data_type:DataType
        io_data_type:DataType tensors:[Tensor] nodes:[Node] preferred_engine_id:i64?
        is_override_shape_enabled:bool min_required_engine_api_version:Version id:Uuid""",
    "Tensor": """uid:i64 name:str data_type:DataType strides:[i64] dims:[i64] virtual:bool
        value:TensorValue is_runtime_pass_by_value:bool ragged_offset? alignment:i64
        ragged_offset_multiplier:i64""",
    "Node": "name:str compute_data_type:DataType attributes:NodeAttributes",
    "EngineConfig": "engine_id:i64 knobs:[KnobSetting]",
    "KnobSetting": "knob_id:str value:KnobValue",
    "EngineDetails": """engine_id:i64 knobs:[Knob] behavior_notes:Unread name:Unread
        candidates:Unread numerical_notes:[i32]""",
    "Unread": "",
    "Knob": "knob_id:str description:str default_value:KnobValue constraint:KnobConstraint",
    "IntValue": "value:i64",
    "FloatValue": "value:f64",
    "StringValue": "value:str",
    "IntConstraint": "min_value:i64 max_value:i64 step:i64 valid_values:[i64]",
    "FloatConstraint": "min_value:f64 max_value:f64",
    "StringConstraint": "max_length:i32 valid_values:[str]",
    **NODES,
}

# A union takes two slots. The first has its member's tag, which counts from 1.
UNIONS = {
    "NodeAttributes": tuple(NODES),
    "TensorValue": tuple(_TENSOR_VALUES),
    "KnobValue": ("IntValue", "FloatValue", "StringValue"),
    "KnobConstraint": ("IntConstraint", "FloatConstraint", "StringConstraint"),
}


class Field(NamedTuple):
    type: str
    slot: int  # Of a union: the second.
    is_optional: bool


@cache
def fields_of(table: str) -> dict[str, Field]:
    fields, slot = {}, -1
    for word in TABLES[table].split():
        name, _, type = word.removesuffix("?").partition(":")
        slot += 2 if type in UNIONS else 1
        key = name if type else name + PORT_SUFFIX
        fields[key] = Field(type or "i64", slot, word.endswith("?"))
    return fields
