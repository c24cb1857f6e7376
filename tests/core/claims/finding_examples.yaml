# Findings as runs on the host device gave them, with their paths shortened, and the words for each.
# The host has no `device_fault`, so that one is written after a status of CUDA's.

- reason: |-
    solver doubling: y: 13 of 13 elements are wrong, by the GPU reference
    worst at [0]: got 0.634296894, wanted 0.317148447, bound 0
    pattern: all scaled alike, by 2
    on the own fill (seed 42), with NaN poison, each buffer just after an unmapped page
    solver dying: the worker exited with status 3 while building the plan
  findings:
    - {"kind": "wrong_values", "solver": "doubling", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "nan", "placement": "start"}, "tensor": "y", "dims": [13], "count": 13, "index": [0], "got": 0.6342968940734863, "wanted": 0.31714844703674316, "bound": 0.0, "judge": "gpu", "patterns": [{"kind": "scaled", "factor": 2.0}]}
    - {"kind": "worker_died", "text": "building the plan", "solver": "dying", "phase": "build", "exit_code": 3}

- reason: |-
    y: 27 of 29 elements are wrong, by the CPU reference
    worst at [0]: got 2, wanted 1, bound 0
    pattern: all scaled alike, by 2
    on the integers fill (seed 42, --seed 0), with NaN poison, each buffer just after an unmapped page
  findings:
    - {"kind": "wrong_values", "phase": "run", "fill": "integers", "setup": {"seed": 42, "poison": "nan", "placement": "start", "lane_seed": 0}, "tensor": "y", "dims": [29], "count": 27, "index": [0], "got": 2.0, "wanted": 1.0, "bound": 0.0, "judge": "cpu", "patterns": [{"kind": "scaled", "factor": 2.0}]}

- reason: |-
    y: 34 of 35 elements are wrong, by golden data
    worst at [4, 6]: got 3, wanted 3.00399995, bound 4.74e-06
    pattern: errors of the size of rounding to a 16-bit type; the last 34 in memory
    on the own fill (seed 42), with NaN poison, each buffer just after an unmapped page
  findings:
    - {"kind": "wrong_values", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "nan", "placement": "start"}, "tensor": "y", "dims": [5, 7], "count": 34, "index": [4, 6], "got": 3.0, "wanted": 3.003999948501587, "bound": 4.740070101821827e-06, "judge": "golden", "patterns": [{"kind": "rounding"}, {"kind": "tail"}]}

- reason: |-
    input x was overwritten: 1 of 35 elements, from [4, 6]
    on the own fill (seed 42), with NaN poison, each buffer just after an unmapped page
  findings:
    - {"kind": "input_overwritten", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "nan", "placement": "start"}, "tensor": "x", "dims": [5, 7], "count": 1, "index": [4, 6]}

- reason: |-
    4 stray bytes were written, the first just past the end of output y (60 bytes)
    on the own fill (seed 42), with NaN poison, each buffer just after an unmapped page
  findings:
    - {"kind": "stray_write", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "nan", "placement": "start"}, "tensor": "y", "count": 4, "buffer": "output", "offset": 60, "nbytes": 60}

- reason: |-
    4 stray bytes were written, the first in a hole between the elements of output y, at byte 28
    on the own fill (seed 42), with NaN poison, each buffer just after an unmapped page
  findings:
    - {"kind": "stray_write", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "nan", "placement": "start"}, "tensor": "y", "count": 4, "buffer": "output", "offset": 28, "nbytes": 172}

- reason: |-
    4 stray bytes were written, the first just past the end of the workspace (20 bytes)
    on the own fill (seed 42), with NaN poison, each buffer just after an unmapped page
  findings:
    - {"kind": "stray_write", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "nan", "placement": "start"}, "count": 4, "buffer": "workspace", "offset": 20, "nbytes": 20}

- reason: |-
    a buffer of an earlier call was written
    differs between runs: the same inputs gave a right result first, as after a race or a read of memory that nothing wrote
    on the own fill (seed 42), with huge poison, each buffer just before an unmapped page, threads in reverse order
  findings:
    - {"kind": "stale_write", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "huge", "placement": "end", "reverse": true}}
    - {"kind": "right_at_first", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "huge", "placement": "end", "reverse": true}}

- reason: |-
    y differs between runs on the same inputs, within its bound
    a race, or state kept from an earlier call; if it is the order of atomic sums, declare deterministic=False
    on the own fill (seed 42), with huge poison, each buffer just after an unmapped page, threads in reverse order
  findings:
    - {"kind": "not_repeatable", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "huge", "placement": "start", "reverse": true}, "tensor": "y"}

- reason: |-
    forward: illegal read at address 0x7efc0b9feffc, in thread (0, 0, 0) of block (0, 0, 0)
    the address is 4 bytes before the start of input x
    on the own fill (seed 42), with NaN poison, each buffer just after an unmapped page
  findings:
    - {"kind": "illegal_access", "text": "forward: illegal read at address 0x7efc0b9feffc, in thread (0, 0, 0) of block (0, 0, 0)", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "nan", "placement": "start"}, "tensor": "x", "buffer": "input", "offset": -4, "nbytes": 108, "kernel": "forward"}

- reason: |-
    faulty_abs: illegal write at address 0x0, in thread (0, 0, 0) of block (0, 0, 0)
    the address is near a null pointer, which the workspace is when the plan asks for none
    on the own fill (seed 42), with NaN poison, each buffer just after an unmapped page
  findings:
    - {"kind": "illegal_access", "text": "faulty_abs: illegal write at address 0x0, in thread (0, 0, 0) of block (0, 0, 0)", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "nan", "placement": "start"}, "buffer": "workspace", "offset": 0, "nbytes": 0, "kernel": "faulty_abs"}

- reason: |-
    k: misaligned access at address 0x7f15719fe004, which needs 8-byte alignment, at source.hip:1, in thread (0, 0, 0) of block (0, 0, 0)
    the address is in output y, at byte 4
    on the own fill (seed 42), with NaN poison, each buffer just after an unmapped page
  findings:
    - {"kind": "misaligned_access", "text": "k: misaligned access at address 0x7f15719fe004, which needs 8-byte alignment, at source.hip:1, in thread (0, 0, 0) of block (0, 0, 0)", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "nan", "placement": "start"}, "tensor": "y", "buffer": "output", "offset": 4, "nbytes": 140, "kernel": "k"}

- reason: |-
    forward: write of 4 bytes outside a __shared__ array, in thread (1, 2, 0) of block (0, 0, 0)
    on the own fill (seed 42), with NaN poison, each buffer just after an unmapped page
  findings:
    - {"kind": "shared_overrun", "text": "forward: write of 4 bytes outside a __shared__ array, in thread (1, 2, 0) of block (0, 0, 0)", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "nan", "placement": "start"}, "kernel": "forward"}

- reason: |-
    recurse: stack overflow: a thread has 512 KiB for its locals and calls, in thread (0, 0, 0) of block (0, 0, 0)
    on the own fill (seed 42), with NaN poison, each buffer just after an unmapped page
  findings:
    - {"kind": "stack_overflow", "text": "recurse: stack overflow: a thread has 512 KiB for its locals and calls, in thread (0, 0, 0) of block (0, 0, 0)", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "nan", "placement": "start"}, "kernel": "recurse"}

- reason: |-
    divide: integer division by zero, or of the lowest integer by -1 (a GPU does not stop for it, and goes on with an undefined value), in thread (0, 0, 0) of block (0, 0, 0)
    on the own fill (seed 42), with NaN poison, each buffer just after an unmapped page
  findings:
    - {"kind": "division_by_zero", "text": "divide: integer division by zero, or of the lowest integer by -1 (a GPU does not stop for it, and goes on with an undefined value), in thread (0, 0, 0) of block (0, 0, 0)", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "nan", "placement": "start"}, "kernel": "divide"}

- reason: |-
    k: trap: the kernel aborted, or reached code marked as unreachable, in thread (0, 0, 0) of block (0, 0, 0)
    on the own fill (seed 42), with NaN poison, each buffer just after an unmapped page
  findings:
    - {"kind": "trap", "text": "k: trap: the kernel aborted, or reached code marked as unreachable, in thread (0, 0, 0) of block (0, 0, 0)", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "nan", "placement": "start"}, "kernel": "k"}

- reason: |-
    cuCtxSynchronize failed with CUDA_ERROR_ILLEGAL_INSTRUCTION (715): an illegal instruction was encountered
    on the own fill (seed 42), with NaN poison, each buffer just after an unmapped page
  findings:
    - {"kind": "device_fault", "text": "cuCtxSynchronize failed with CUDA_ERROR_ILLEGAL_INSTRUCTION (715): an illegal instruction was encountered", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "nan", "placement": "start"}}

- reason: |-
    k: race: two threads each read and then change one location in global memory, with no barrier or atomic between them, so a GPU can lose an update: first in thread (0, 0, 0) of block (0, 0, 0), then again, in thread (1, 0, 0) of block (0, 0, 0)
    on the own fill (seed 42), with NaN poison, each buffer just after an unmapped page
  findings:
    - {"kind": "race", "text": "k: race: two threads each read and then change one location in global memory, with no barrier or atomic between them, so a GPU can lose an update: first in thread (0, 0, 0) of block (0, 0, 0), then again, in thread (1, 0, 0) of block (0, 0, 0)", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "nan", "placement": "start"}, "kernel": "k"}

- reason: |-
    parts_at_a_barrier: part of a block never reaches a barrier, so on a GPU its threads race or hang: thread (0, 0, 0) waits at tests/runner/case/hinted.hip:85, while another waits at tests/runner/case/hinted.hip:87, in thread (64, 0, 0) of block (0, 0, 0)
    on the own fill (seed 42), with NaN poison, each buffer just after an unmapped page
  findings:
    - {"kind": "divergent_barrier", "text": "parts_at_a_barrier: part of a block never reaches a barrier, so on a GPU its threads race or hang: thread (0, 0, 0) waits at tests/runner/case/hinted.hip:85, while another waits at tests/runner/case/hinted.hip:87, in thread (64, 0, 0) of block (0, 0, 0)", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "nan", "placement": "start"}, "kernel": "parts_at_a_barrier"}

- reason: |-
    k: grid (0, 1, 1) must lie between (1, 1, 1) and (2147483647, 65535, 65535)
    on the own fill (seed 42), with NaN poison, each buffer just after an unmapped page
  findings:
    - {"kind": "bad_grid", "text": "k: grid (0, 1, 1) must lie between (1, 1, 1) and (2147483647, 65535, 65535)", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "nan", "placement": "start"}, "kernel": "k"}

- reason: |-
    empty: block (1024, 2, 1) has 2048 threads; the limit is 1024
    on the own fill (seed 42), with NaN poison, each buffer just after an unmapped page
  findings:
    - {"kind": "bad_block", "text": "empty: block (1024, 2, 1) has 2048 threads; the limit is 1024", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "nan", "placement": "start"}, "kernel": "empty"}

- reason: |-
    k: asks for 1048576 bytes of shared memory beside its static 0; the limit is 65536 in all
    on the own fill (seed 42), with NaN poison, each buffer just after an unmapped page
  findings:
    - {"kind": "bad_shared_bytes", "text": "k: asks for 1048576 bytes of shared memory beside its static 0; the limit is 65536 in all", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "nan", "placement": "start"}, "kernel": "k"}

- reason: |-
    absolute: takes 4 arguments, but was given 5
    on the own fill (seed 42), with NaN poison, each buffer just after an unmapped page
  findings:
    - {"kind": "bad_argument", "text": "absolute: takes 4 arguments, but was given 5", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "nan", "placement": "start"}, "kernel": "absolute"}

- reason: |-
    source.hip does not compile for the host device:
    source.hip:1:1: error: 'oops' does not name a type
  findings:
    - {"kind": "compile_error", "text": "source.hip does not compile for the host device:\nsource.hip:1:1: error: 'oops' does not name a type", "phase": "build"}

- reason: |-
    too large for the device
    needs 10485760 MiB of 6025
  findings:
    - {"kind": "out_of_memory", "text": "too large for the device", "detail": "needs 10485760 MiB of 6025"}

- reason: |-
    RuntimeError: HIP out of memory (test_case.py, line 314)
  findings:
    - {"kind": "out_of_memory", "text": "HIP out of memory", "phase": "build", "exception": "RuntimeError", "file": "test_case.py", "line": 314}

- reason: |-
    cannot free 0x8: it is not allocated
  findings:
    - {"kind": "device_error", "text": "cannot free 0x8: it is not allocated", "phase": "build"}

- reason: |-
    only fp32
  findings:
    - {"kind": "declined", "text": "only fp32", "phase": "check"}

- reason: |-
    declined after check had accepted it: late
  findings:
    - {"kind": "declined", "text": "late", "phase": "build"}

- reason: |-
    ValueError: first line
    second line (engine.py, line 66)
    on the own fill (seed 42), with NaN poison, each buffer just after an unmapped page
    The worker's last output:
      about to raise
  findings:
    - {"kind": "exception", "text": "first line\nsecond line", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "nan", "placement": "start"}, "exception": "ValueError", "file": "engine.py", "line": 66}
    - {"kind": "worker_output", "text": "about to raise"}

- reason: |-
    hipdnnEnginePluginCreateExecutionContext failed (internal error): no luck in build
    The plug-in's log:
      warning: about to fail:build
  findings:
    - {"kind": "engine_error", "text": "hipdnnEnginePluginCreateExecutionContext failed (internal error): no luck in build", "phase": "build"}
    - {"kind": "plugin_log", "text": "warning: about to fail:build"}

- reason: |-
    hipclaim_engine_execute failed: out of luck
    on the own fill (seed 42), with NaN poison, each buffer just after an unmapped page
  findings:
    - {"kind": "engine_error", "text": "hipclaim_engine_execute failed: out of luck", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "nan", "placement": "start"}}

- reason: |-
    y has the type torch.float64, but must have torch.float32
    on the own fill (seed 42), with NaN poison, each buffer just after an unmapped page
  findings:
    - {"kind": "bad_result", "text": "y has the type torch.float64, but must have torch.float32", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "nan", "placement": "start"}}

- reason: |-
    workspace_bytes is no count: -1
  findings:
    - {"kind": "bad_plan", "text": "workspace_bytes is no count: -1", "phase": "build"}

- reason: |-
    solver two: asked for the solver two, build gave one
  findings:
    - {"kind": "bad_plan", "text": "asked for the solver two, build gave one", "solver": "two", "phase": "build"}

- reason: |-
    the engine built a plan for an invalid graph: its metadata says so
  findings:
    - {"kind": "invalid_graph_built", "text": "its metadata says so"}

- reason: |-
    the worker exited with status 3 while building the plan
  findings:
    - {"kind": "worker_died", "text": "building the plan", "phase": "build", "exit_code": 3}

- reason: |-
    the worker reached the time limit of 5 s while running the plan on the own fill (seed 42), with NaN poison, each buffer just after an unmapped page
  findings:
    - {"kind": "time_limit", "text": "running the plan on the own fill (seed 42), with NaN poison, each buffer just after an unmapped page", "phase": "run", "fill": "own", "seconds": 5.0}

- reason: |-
    the worker reached the time limit of 0.1 s while reading the case, in hipclaim's own code, so the engine was not judged
  findings:
    - {"kind": "time_limit", "text": "reading the case", "phase": "hipclaim", "seconds": 0.1}

- reason: |-
    the worker was stopped before its time limit, since a kernel made no progress while running the plan on the own fill (seed 42), with NaN poison, each buffer just after an unmapped page
    in waits_at_a_grid_barrier, block (0, 0, 0) keeps polling memory that nothing changes. The host runs blocks one after another, in either order, so blocks that wait on each other (a look-back scan, a spin lock, a grid barrier) can hang here and be right on a GPU
  findings:
    - {"kind": "no_progress", "text": "running the plan on the own fill (seed 42), with NaN poison, each buffer just after an unmapped page", "phase": "run", "fill": "own"}
    - {"kind": "polling", "text": "in waits_at_a_grid_barrier, block (0, 0, 0) keeps polling memory that nothing changes. The host runs blocks one after another, in either order, so blocks that wait on each other (a look-back scan, a spin lock, a grid barrier) can hang here and be right on a GPU"}

- reason: |-
    the golden data and the GPU reference disagree on 17 elements of y, so the engine is not to blame
    worst at [0, 0]: the golden data has -3, the GPU reference has 3, bound 0
  findings:
    - {"kind": "judges_disagree", "text": "the golden data", "tensor": "y", "dims": [5, 7], "count": 17, "index": [0, 0], "got": -3.0, "wanted": 3.0, "bound": 0.0, "judge": "gpu"}

- reason: |-
    these inputs leave every element of out_0 undefined
  findings:
    - {"kind": "all_undefined", "tensor": "out_0"}

- reason: |-
    the formula of Step cannot judge most of y on any fill: it gives NaN there, or integers that do not fit, or its own rounding errors are as large as its results. Write it in a stable form, cast integers that should wrap, or give its inputs domains
  findings:
    - {"kind": "unstable_formula", "text": "Step", "tensor": "y"}

- reason: |-
    leaving w as it was would pass on every fill, so nothing shows that the kernel updates it. The formula must change it by more than its rounding
  findings:
    - {"kind": "no_update_shows", "tensor": "w"}

- reason: |-
    the formula gets its integers as int64, and would give another result in their own types: if they should wrap, cast them, as in x.astype(np.uint32)
  findings:
    - {"kind": "wide_integers"}

- reason: |-
    bundles/quick/Op/Empty.json: object missing required field `name`
  findings:
    - {"kind": "invalid", "text": "bundles/quick/Op/Empty.json: object missing required field `name`"}

- reason: |-
    the lane reached its tier's time limit
  findings:
    - {"kind": "not_run", "text": "the lane reached its tier's time limit"}

- reason: |-
    the solver doubling does not apply
    not of its lengths
  findings:
    - {"kind": "skipped", "text": "the solver doubling does not apply", "detail": "not of its lengths"}

- reason: |-
    its stored data is not on disk: run `dvc pull`
  findings:
    - {"kind": "no_evidence", "text": "its stored data is not on disk: run `dvc pull`"}

- reason: |-
    y: 523 of 750 elements are wrong, by the CPU reference
    worst at [2, 6]: got 0.00219868333, wanted 0.00219858327, bound 3.44e-08
    pattern: errors of the size of rounding to a 16-bit type
    Numerics(approximate_functions=True) would cover it, if that is what the kernel does
    the errors are tiny: if values cancel in the op, as in a GELU or a log-softmax, its Bound needs their size, such as scale=lambda x: 1 + abs(x)
    on the own fill (seed 42), with NaN poison, each buffer just after an unmapped page
  findings:
    - {"kind": "wrong_values", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "nan", "placement": "start"}, "tensor": "y", "dims": [5, 150], "count": 523, "index": [2, 6], "got": 0.0021986833307892084, "wanted": 0.0021985832692538775, "bound": 3.4447783576554415e-08, "judge": "cpu", "patterns": [{"kind": "rounding"}]}
    - {"kind": "covering_numerics", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "nan", "placement": "start"}, "numerics": {"approximate_functions": true}}
    - {"kind": "missing_scale", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "nan", "placement": "start"}}

- reason: |-
    y: 35 of 35 elements are wrong, by the GPU reference
    worst at [0, 0]: got 0.326662898, wanted 0.317148447, bound 0
    pattern: all scaled alike, by 1.03
    saved to failures/quick_Abs.Case.npz
    on the own fill (seed 42), with NaN poison, each buffer just after an unmapped page
  findings:
    - {"kind": "wrong_values", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "nan", "placement": "start"}, "tensor": "y", "dims": [5, 7], "count": 35, "index": [0, 0], "got": 0.32666289806365967, "wanted": 0.31714844703674316, "bound": 0.0, "judge": "gpu", "patterns": [{"kind": "scaled", "factor": 1.029999963440517}]}
    - {"kind": "saved", "text": "failures/quick_Abs.Case.npz", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "nan", "placement": "start"}}

- reason: |-
    y: 35 of 35 elements are wrong, by the GPU reference
    worst at [0, 0]: got 0.326662898, wanted 0.317148447, bound 0
    pattern: all scaled alike, by 1.03
    not saved: failures/file/quick_Abs.Case.npz: cannot be written: File exists
    on the own fill (seed 42), with NaN poison, each buffer just after an unmapped page
  findings:
    - {"kind": "wrong_values", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "nan", "placement": "start"}, "tensor": "y", "dims": [5, 7], "count": 35, "index": [0, 0], "got": 0.32666289806365967, "wanted": 0.31714844703674316, "bound": 0.0, "judge": "gpu", "patterns": [{"kind": "scaled", "factor": 1.029999963440517}]}
    - {"kind": "not_saved", "text": "failures/file/quick_Abs.Case.npz: cannot be written: File exists", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "nan", "placement": "start"}}

- reason: |-
    y: 128 of 256 elements are wrong, by the GPU reference
    worst at [64]: got 0, wanted 0.371419907, bound 0
    pattern: zero
    on the own fill (seed 42), with NaN poison, each buffer just after an unmapped page
    possible race in clears_late: thread (64, 0, 0) writes shared memory that thread (1, 0, 0) wrote, with no barrier between them; is a __syncthreads() missing?
  findings:
    - {"kind": "wrong_values", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "nan", "placement": "start"}, "tensor": "y", "dims": [256], "count": 128, "index": [64], "got": 0.0, "wanted": 0.37141990661621094, "bound": 0.0, "judge": "gpu", "patterns": [{"kind": "zero"}]}
    - {"kind": "possible_race", "text": "possible race in clears_late: thread (64, 0, 0) writes shared memory that thread (1, 0, 0) wrote, with no barrier between them; is a __syncthreads() missing?"}

- reason: |-
    faults_on_an_index: illegal read at address 0x7fbcac6feffc, in thread (0, 0, 0) of block (0, 0, 0)
    on the own fill (seed 42), with NaN poison, each buffer just after an unmapped page
    in faults_on_an_index, thread (0, 0, 0) reads shared memory that its block has not written: a race if a barrier is missing, or else a missing write or a wrong index
  findings:
    - {"kind": "illegal_access", "text": "faults_on_an_index: illegal read at address 0x7fbcac6feffc, in thread (0, 0, 0) of block (0, 0, 0)", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "nan", "placement": "start"}, "kernel": "faults_on_an_index"}
    - {"kind": "unwritten_shared", "text": "in faults_on_an_index, thread (0, 0, 0) reads shared memory that its block has not written: a race if a barrier is missing, or else a missing write or a wrong index"}

- reason: |-
    hipclaim's own code failed: [Errno 24] Too many open files: 'reference/hipclaim_reference/ops'
    the worker has run out of file descriptors: the engine leaks, or holds too much at once
  findings:
    - {"kind": "no_judge", "text": "hipclaim's own code failed: [Errno 24] Too many open files: 'reference/hipclaim_reference/ops'"}
    - {"kind": "leak", "text": "file descriptors"}

- reason: |-
    out_0: 171 of 858 elements are wrong, by the GPU reference
    worst at [0, 0, 0, 3]: got nan, wanted 0, bound 6.1e-05
    pattern: NaN
    on the edges fill (seed 42), with small poison, each buffer aligned no further than it declares
  findings:
    - {"kind": "wrong_values", "phase": "run", "fill": "edges", "setup": {"seed": 42, "poison": "small", "placement": "aligned"}, "tensor": "out_0", "dims": [2, 3, 11, 13], "count": 171, "index": [0, 0, 0, 3], "got": "NaN", "wanted": 0.0, "bound": 6.103515625e-05, "judge": "gpu", "patterns": [{"kind": "nan"}]}

- reason: |-
    y: 234 of 324 elements are wrong, by the GPU reference
    worst at [0, 0, 0, 0]: got nan, wanted 0, bound 0
    pattern: NaN, which the kernel computed: it stays under another poison
    on the own fill (seed 42), with NaN poison, each buffer just after an unmapped page
  findings:
    - {"kind": "wrong_values", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "nan", "placement": "start"}, "tensor": "y", "dims": [2, 3, 9, 6], "count": 234, "index": [0, 0, 0, 0], "got": "NaN", "wanted": 0.0, "bound": 0.0, "judge": "gpu", "patterns": [{"kind": "nan_computed"}]}

- reason: |-
    y: 8 of 8 elements are wrong, by the GPU reference
    worst at [0]: got nan, wanted 0.317148447, bound 0
    pattern: NaN, like the poison: unwritten
    on the own fill (seed 42), with NaN poison, each buffer just after an unmapped page
  findings:
    - {"kind": "wrong_values", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "nan", "placement": "start"}, "tensor": "y", "dims": [8], "count": 8, "index": [0], "got": "NaN", "wanted": 0.31714844703674316, "bound": 0.0, "judge": "gpu", "patterns": [{"kind": "nan_unwritten"}]}

- reason: |-
    y: 35 of 35 elements are wrong, by the GPU reference
    worst at [0, 0]: got nan, wanted 0.317148447, bound 0
    pattern: NaN, like the poison: made from memory that nothing wrote
    on the own fill (seed 42), with NaN poison, each buffer just after an unmapped page
  findings:
    - {"kind": "wrong_values", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "nan", "placement": "start"}, "tensor": "y", "dims": [5, 7], "count": 35, "index": [0, 0], "got": "NaN", "wanted": 0.31714844703674316, "bound": 0.0, "judge": "gpu", "patterns": [{"kind": "nan_from_unwritten"}]}

- reason: |-
    out_0: 19 of 858 elements are wrong, by the GPU reference
    worst at [0, 0, 6, 3]: got 1, wanted 0, bound 0
    pattern: unwritten: they still hold the poison
    on the edges fill (seed 42), with small poison, each buffer aligned no further than it declares
  findings:
    - {"kind": "wrong_values", "phase": "run", "fill": "edges", "setup": {"seed": 42, "poison": "small", "placement": "aligned"}, "tensor": "out_0", "dims": [2, 3, 11, 13], "count": 19, "index": [0, 0, 6, 3], "got": 1.0, "wanted": 0.0, "bound": 0.0, "judge": "gpu", "patterns": [{"kind": "unwritten"}]}

- reason: |-
    y: 1 of 1 elements are wrong, by the CPU reference
    worst at [0, 0]: got inf, wanted 1, bound 0.00391
    pattern: infinite
    on the own fill (seed 42), with NaN poison, each buffer just after an unmapped page
  findings:
    - {"kind": "wrong_values", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "nan", "placement": "start"}, "tensor": "y", "dims": [1, 1], "count": 1, "index": [0, 0], "got": "Infinity", "wanted": 1.0, "bound": 0.003908164799213409, "judge": "cpu", "patterns": [{"kind": "infinite"}]}

- reason: |-
    c: 334 of 437 elements are wrong, by the GPU reference
    worst at [7, 5]: got -4.125, wanted -4.11010421, bound 0.00209
    pattern: right results that were narrowed to bf16
    on the own fill (seed 42), with NaN poison, each buffer just after an unmapped page
  findings:
    - {"kind": "wrong_values", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "nan", "placement": "start"}, "tensor": "c", "dims": [19, 23], "count": 334, "index": [7, 5], "got": -4.125, "wanted": -4.110104214400053, "bound": 0.002094285562634468, "judge": "gpu", "patterns": [{"kind": "narrowed", "dtype": "bf16"}]}

- reason: |-
    o: 64 of 128 elements are wrong, by the GPU reference
    worst at [0, 0, 0, 9]: got 26240, wanted 20558.3126, bound 40
    pattern: only the first row (dim 2)
    on the extreme fill (seed 42), with NaN poison, each buffer just before an unmapped page
  findings:
    - {"kind": "wrong_values", "phase": "run", "fill": "extreme", "setup": {"seed": 42, "poison": "nan", "placement": "end"}, "tensor": "o", "dims": [1, 1, 2, 64], "count": 64, "index": [0, 0, 0, 9], "got": 26240.0, "wanted": 20558.31255386282, "bound": 40.029998779296875, "judge": "gpu", "patterns": [{"kind": "only_first", "dim": 2, "first": 0, "last": 0}]}

- reason: |-
    y: 4 of 95 elements are wrong, by the GPU reference
    worst at [4, 2]: got 0, wanted nan, bound 0
    pattern: zero; only the last index of dim 0
    on the edges fill (seed 42), with small poison, each buffer aligned no further than it declares
  findings:
    - {"kind": "wrong_values", "phase": "run", "fill": "edges", "setup": {"seed": 42, "poison": "small", "placement": "aligned"}, "tensor": "y", "dims": [5, 19], "count": 4, "index": [4, 2], "got": 0.0, "wanted": "NaN", "bound": 0.0, "judge": "gpu", "patterns": [{"kind": "zero"}, {"kind": "only_last", "dim": 0, "first": 4, "last": 4}]}

- reason: |-
    index: 270 of 540 elements are wrong, by the GPU reference
    worst at [0, 0, 9, 0]: got -29767, wanted 35769, bound 0
    pattern: every element whose row (dim 2) is 9 to 17
    on the own fill (seed 42), with NaN poison, each buffer just after an unmapped page
  findings:
    - {"kind": "wrong_values", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "nan", "placement": "start"}, "tensor": "index", "dims": [1, 1, 18, 30], "count": 270, "index": [0, 0, 9, 0], "got": -29767.0, "wanted": 35769.0, "bound": 0.0, "judge": "gpu", "patterns": [{"kind": "range", "dim": 2, "first": 9, "last": 17}]}

- reason: |-
    kernels.hip:20: the emulator does not support the assembly `s_ttracedata`, in thread (0, 0, 0) of block (0, 0, 0)
    in the kernel absolute<float>
    on the own fill (seed 42), with NaN poison, each buffer just after an unmapped page
  findings:
    - {"kind": "unsupported", "text": "kernels.hip:20: the emulator does not support the assembly `s_ttracedata`, in thread (0, 0, 0) of block (0, 0, 0)\nin the kernel absolute<float>", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "nan", "placement": "start"}, "kernel": "absolute<float>", "file": "kernels.hip", "line": 20}

- reason: |-
    residual: 35 of 35 elements are wrong, by the CPU reference
    worst at [2, 4]: got 0.096840024, wanted -0.722782493, bound 5.88e-07
    pattern: 35 were not updated: they hold what they held before the call
    on the own fill (seed 42), with NaN poison, each buffer just after an unmapped page
  findings:
    - {"kind": "wrong_values", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "nan", "placement": "start"}, "tensor": "residual", "dims": [5, 7], "count": 35, "index": [2, 4], "got": 0.0968400239944458, "wanted": -0.7227824926376343, "bound": 5.884026886492399e-07, "judge": "cpu", "patterns": [{"kind": "not_updated", "count": 35}]}

- reason: |-
    residual: 35 of 35 elements are wrong, by the CPU reference
    worst at [2, 4]: got -1.54240501, wanted -0.722782493, bound 5.88e-07
    pattern: the update was applied twice
    on the own fill (seed 42), with NaN poison, each buffer just after an unmapped page
  findings:
    - {"kind": "wrong_values", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "nan", "placement": "start"}, "tensor": "residual", "dims": [5, 7], "count": 35, "index": [2, 4], "got": -1.5424050092697144, "wanted": -0.7227824926376343, "bound": 5.884026886492399e-07, "judge": "cpu", "patterns": [{"kind": "updated_twice"}]}

- reason: |-
    x: 24 of 48 elements are wrong, by the CPU reference
    worst at [5, 7]: got 0.0567484349, wanted 0.378205997, bound 4.78e-07
    pattern: computed from elements that the kernel had already overwritten; every element whose index of dim 1 is 4 to 7
    on the own fill (seed 42), with NaN poison, each buffer just after an unmapped page
  findings:
    - {"kind": "wrong_values", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "nan", "placement": "start"}, "tensor": "x", "dims": [6, 8], "count": 24, "index": [5, 7], "got": 0.05674843490123749, "wanted": 0.3782059974919715, "bound": 4.78284267310175e-07, "judge": "cpu", "patterns": [{"kind": "from_updated"}, {"kind": "range", "dim": 1, "first": 4, "last": 7}]}

- reason: |-
    cache: 171 of 192 elements are wrong, by the CPU reference
    worst at [1, 0]: got 0, wanted 0.286376953, bound 0
    pattern: 171 should have kept their contents, and were overwritten; zero
    on the own fill (seed 42), with NaN poison, each buffer just after an unmapped page
  findings:
    - {"kind": "wrong_values", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "nan", "placement": "start"}, "tensor": "cache", "dims": [64, 3], "count": 171, "index": [1, 0], "got": 0.0, "wanted": 0.286376953125, "bound": 0.0, "judge": "cpu", "patterns": [{"kind": "not_kept", "count": 171}, {"kind": "zero"}]}

- reason: |-
    residual: 9 of 9 elements are wrong, by the CPU reference
    worst at [0]: got -0.46333003, wanted -0.780478477, bound 0
    pattern: the op leaves all of it as it was: a formula updates an input by returning its new value, or by writing into it
    on the own fill (seed 42), with NaN poison, each buffer just after an unmapped page
  findings:
    - {"kind": "wrong_values", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "nan", "placement": "start"}, "tensor": "residual", "dims": [9], "count": 9, "index": [0], "got": -0.4633300304412842, "wanted": -0.7804784774780273, "bound": 0.0, "judge": "cpu", "patterns": [{"kind": "no_update_wanted"}]}

- reason: |-
    y: 7 of 9 elements must stay unwritten, and were written, from [2]
    on the own fill (seed 42), with NaN poison, each buffer just after an unmapped page
  findings:
    - {"kind": "not_left_unwritten", "phase": "run", "fill": "own", "setup": {"seed": 42, "poison": "nan", "placement": "start"}, "tensor": "y", "dims": [9], "count": 7, "index": [2]}
