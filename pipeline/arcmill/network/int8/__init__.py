"""The fused 8-bit engine: prediction on a CPU, with matrix products summed in integers.

Weights have a scale for each column, and inputs one for each row, so a word's scores never depend
on its batch. Every step in floating point is spelled out on 16 lanes, in one order. So all the
instruction sets give the same bits.
"""
