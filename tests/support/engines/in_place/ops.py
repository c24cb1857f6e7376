from hipclaim import define_op


@define_op("Accumulate", outputs="total")
def accumulate(x, total):
    total += x
