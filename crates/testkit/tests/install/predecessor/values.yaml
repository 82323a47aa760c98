nameOverride: kuberay-operator
fullnameOverride: kuberay-operator
image: {repository: quay.io/kuberay/operator, tag: v1.7.0, pullPolicy: Never}
serviceAccount: {create: true, name: kuberay-operator}
service: {type: ClusterIP, port: 8080}
rbacEnable: true
crNamespacedRbacEnable: true
singleNamespaceInstall: false
