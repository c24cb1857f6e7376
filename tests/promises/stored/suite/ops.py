from hipclaim import Bound, define_op


@define_op("Double", bound=Bound.elementwise(ulps=2), outputs="y", domains={"x": (-4, 4)})
def double(x, *, offset=0.0):
    return 2 * x + offset
