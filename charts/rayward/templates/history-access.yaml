{{- /*
Anybody may ask for a Ticket and reach the history's port. The policy grants a Ticket only to those who may list or create
the RayJobs of its namespace, and the operator answers only those who hold one.
*/}}
{{- if include "rayward.servesHistory" . }}
{{- $name := include "rayward.historyName" . }}
{{- $users := list (dict "kind" "Group" "apiGroup" "rbac.authorization.k8s.io" "name" "system:authenticated") }}
{{- $operator := list (dict "kind" "ServiceAccount" "name" (include "rayward.account" .) "namespace" .Release.Namespace) }}
apiVersion: v1
kind: Service
metadata: {{- include "rayward.metadata" (list . $name .Release.Namespace) | nindent 2 }}
spec:
  selector: {{- include "rayward.selector" . | nindent 4 }}
  ports:
    - {name: history, port: 8083, targetPort: history, protocol: TCP}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {{- include "rayward.metadata" (list . "tickets.history.rayward" "") | nindent 2 }}
spec:
  group: history.rayward
  names: {kind: Ticket, plural: tickets}
  scope: Cluster
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          description: A proof, for a few minutes, that somebody may use the history of a namespace.
          required: [spec]
          properties:
            spec:
              type: object
              required: [namespace, verb]
              properties:
                namespace: {type: string, maxLength: 63, description: Empty for all.}
                verb: {type: string, maxLength: 16, description: What its holder may do with RayJobs there.}
                service:
                  type: string
                  maxLength: 256
                  description: Where to show it.
                  default: {{ printf "/api/v1/namespaces/%s/services/%s:history/proxy" .Release.Namespace $name | quote }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{- include "rayward.metadata" (list . "rayward-history" "") | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [history.rayward], apiVersions: ["*"], resources: [tickets], operations: [CREATE, UPDATE]}
  validations:
    - message: a Ticket is only for those who may use its verb on the RayJobs of its namespace
      expression: >-
        object.spec.verb in ['list', 'create'] &&
        authorizer.group('ray.io').resource('rayjobs').namespace(object.spec['namespace']).check(object.spec.verb).allowed()
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{- include "rayward.metadata" (list . "rayward-history" "") | nindent 2 }}
spec:
  policyName: rayward-history
  validationActions: [Deny]
{{- $tickets := dict "apiGroups" (list "history.rayward") "resources" (list "tickets") }}
{{- $proxy := dict "apiGroups" (list "") "resources" (list "services/proxy") "resourceNames" (list (print $name ":history")) }}
{{- range list
  (list "rayward-history-user" "" $tickets (list "create") $users)
  (list "rayward-history-operator" "" $tickets (list "get" "list" "create" "delete") $operator)
  (list $name .Release.Namespace $proxy (list "get" "update") $users)
}}
{{- $kind := empty (index . 1) | ternary "ClusterRole" "Role" }}
{{- $metadata := include "rayward.metadata" (list $ (index . 0) (index . 1)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- $metadata | nindent 2 }}
rules: [{{ merge (dict "verbs" (index . 3)) (index . 2) | toJson }}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ index . 0 | quote }}}
subjects: {{ index . 4 | toJson }}
{{- end }}
{{- end }}
