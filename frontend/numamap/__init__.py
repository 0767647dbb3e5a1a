"""The NUMA map: one node's CPUs, memory and devices by NUMA node, with their holders.

`draw` lays it out as plain values, and `numamap/map.html` shows those.
"""

from frontend.numamap.layout import draw
from frontend.numamap.shapes import NumaMap, Placement

__all__ = ["NumaMap", "Placement", "draw"]
