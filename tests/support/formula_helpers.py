"""Helpers that a formula may have in another module."""

import numpy


def angles(count, speed):
    return numpy.arange(count) * speed


class Rotary:
    def __init__(self, speed):
        self.speed = speed

    def angles(self, count):
        return numpy.arange(count) * self.speed
