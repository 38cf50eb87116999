"""`impl="warp"`: a rush's orders from one NVIDIA Warp kernel, with a thread for each slot.

`rush_orders.py` and `search.py` are the reference, and these kernels give the same bits. Only this package
imports Warp.
"""
