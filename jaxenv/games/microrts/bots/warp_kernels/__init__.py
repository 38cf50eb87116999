"""`impl="warp"`: the bots' serial work as NVIDIA Warp kernels, with a thread for each slot.

Each module here has a namesake in plain JAX, which is the reference, and gives the same bits. Only this
package imports Warp.
"""
