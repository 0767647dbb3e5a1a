apiVersion: v2
name: slotboard
description: A dashboard and control plane for devices in Kubernetes
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
