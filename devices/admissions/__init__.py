"""A kubelet's verdict on a pod, beforehand and after a refusal."""
