"""The fused 8-bit engine: prediction on a CPU, with matrix products summed in integers.

Weights have a scale for each column, and inputs one for each row, so a word's scores never depend
on its batch. Every step in floating point is written for vectors of 16, in a fixed order, so
all instruction sets give the same bits. Nothing here imports torch.
"""
