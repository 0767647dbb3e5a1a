"""Which nodes the scheduler would accept for a pod, DRA included. Pure functions, no I/O.

fleet = Fleet(cluster)
candidate = Candidate(fleet, pod)
judgement = candidate.judge("gpu-a")      # the scheduler's filters, then that node's kubelet
candidate.place(judgement)                # later pods meet this one
"""
