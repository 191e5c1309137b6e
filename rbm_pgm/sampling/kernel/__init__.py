"""The compiled Gibbs step, in parts that plain chains, AIS, imputation, CD and training share.

`layout` makes the arrays, and `threads` shares out the chains; neither loads numba. `fields` finds
a layer's log odds, `draws` turns them into states, and `steps` alternates the two, at one β
or at many. `tempering` does so along a path of β. Those work on a block of chains, can be called
from Python or from another kernel, and check no bounds.
"""
