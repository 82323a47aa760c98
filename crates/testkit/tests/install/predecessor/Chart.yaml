# A stand-in for KubeRay's chart, with all that makes a release of it hard to upgrade: its names, its selector, its
# image among the values, none of our added values, and CRDs that the release does not own.
apiVersion: v2
name: kuberay-operator
version: 1.7.0
