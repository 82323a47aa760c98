apiVersion: v2
name: rayward
description: A Kubernetes operator for Ray, and a drop-in replacement for KubeRay
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [ray, kuberay, operator]
annotations:
  artifacthub.io/license: Apache-2.0
