"""The ops that do no arithmetic of their own. Any op that is not named here may."""

import re

from hipclaim_scripts.workloads.traces.calls import Call


def _aten(names: str) -> frozenset[str]:
    return frozenset(f"aten::{name}" for name in names.split())


# Views, allocations, and questions about a tensor.
IDLE = _aten("""
    _assert_tensor_metadata _conj _debug_has_internal_overlap _fused_sdp_choice
    _has_compatible_shallow_copy_type _local_scalar_dense _neg_view _nnpack_available _reshape_alias
    _unsafe_view _use_cudnn_ctc_loss _use_cudnn_rnn_flatten_weight _version adjoint alias as_strided
    as_strided_ atleast_1d atleast_2d atleast_3d broadcast_tensors broadcast_to can_cast chunk conj
    cudnn_is_acceptable data detach detach_ diagonal dim empty empty_like empty_permuted
    empty_strided expand expand_as flatten imag is_coalesced is_complex is_conj is_floating_point
    is_leaf is_neg is_nonzero is_pinned is_same_size is_set_to is_signed item lift lift_fresh mH mT
    moveaxis movedim narrow new_empty new_empty_strided numel numpy_T output_nr permute
    promote_types ravel real record_stream requires_grad_ reshape reshape_as resize_ resize_as_
    resolve_conj resolve_neg result_type retain_grad select set_ set_data size slice split
    split_with_sizes squeeze squeeze_ stride swapaxes swapdims t t_ tensor_split transpose
    transpose_ unbind unflatten unfold unsafe_chunk unsafe_split unsafe_split_with_sizes unsqueeze
    unsqueeze_ view view_as view_as_complex view_as_real hsplit vsplit dsplit matrix_H positive
""") | {"detach", "detach_", "TorchDynamo Cache Lookup", "inductor::_reinterpret_tensor"}

# Each does all its work by calling others, which the trace has too.
WRAPPERS = _aten("""
    _to_copy clone contiguous to type_as pin_memory _pin_memory
    full full_like new_full new_ones new_zeros ones ones_like zeros zeros_like zero_
    rand rand_like randint randint_like randn randn_like
    concat concatenate hstack vstack stack repeat repeat_interleave tile pad constant_pad_nd
    _pad_circular
    select_backward slice_backward embedding embedding_backward
    conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d _convolution_mode
    thnn_conv2d slow_conv3d
    linear matmul linalg_matmul einsum tensordot inner outer ger bilinear _trilinear
    linalg_multi_dot chain_matmul addbmm addbmm_
    avg_pool1d max_pool2d max_pool3d max_pool1d_with_indices
    adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d adaptive_max_pool1d
    batch_norm _batch_norm_impl_index _batch_norm_impl_index_backward instance_norm layer_norm
    group_norm rms_norm
    softmax log_softmax special_softmax special_log_softmax
    scaled_dot_product_attention _scaled_dot_product_attention_math
    _native_multi_head_attention _transformer_encoder_layer_fwd
    dropout dropout_ feature_dropout feature_dropout_
    cross_entropy_loss nll_loss nll_loss_nd nll_loss2d
    absolute clip clip_ divide multiply subtract negative true_divide square square_ relu6 relu6_
    selu selu_ prelu log_sigmoid special_expit rrelu rrelu_ alpha_dropout cosine_similarity
    divide_ multiply_ subtract_ negative_ true_divide_ greater greater_equal less less_equal
    not_equal isfinite isclose diff kron cdist pairwise_distance l1_loss kl_div
    linalg_norm linalg_matrix_norm frobenius_norm sum_to_size argsort one_hot meshgrid
    row_stack column_stack dstack fliplr flipud take_along_dim grid_sampler embedding_bag
    __and__ __or__ __xor__ __iand__ __ior__ __ixor__ celu celu_ absolute_ fix special_logsumexp
    scalar_tensor
    lstm gru rnn_tanh rnn_relu lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell _weight_norm
""")
# The scopes in which Python stands in for an op.
_REDIRECTIONS = ("PythonSubclass", "PythonDispatchMode")
# Those, autograd's own nodes, and what torch.compile does before it runs its code.
_SCOPES = re.compile(
    r"autograd::engine::evaluate_function: .*|\w+Backward\d+|torch::autograd::\w+|"
    r"CheckpointFunction(Backward)?|Pregraph bytecode|AOTDispatcher Runtime Wrapper Prologue|"
    + "|".join(_REDIRECTIONS)
)


def only_wraps(name: str) -> bool:
    return name in WRAPPERS or bool(_SCOPES.fullmatch(name))


def is_redispatched(call: Call) -> bool:
    """Autocast, vmap and tensor subclasses call the op again, with the tensors that it runs on.

    So does an op that is given a dim's name, which a trace records as None, with its number.
    """
    return any(inner.name in _REDIRECTIONS or _repeats(inner, call) for inner in call.inner)


def _repeats(inner: Call, outer: Call) -> bool:
    if inner.name != outer.name or len(inner.args) != len(outer.args):
        return False
    return all(
        type(one) is type(other) or (other is None and isinstance(one, int | tuple))
        for one, other in zip(inner.args, outer.args, strict=True)
    )
