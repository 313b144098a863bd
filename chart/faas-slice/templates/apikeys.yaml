# The provider keeps its API keys as ConfigMaps in this namespace. A Role cannot say which ConfigMaps it may create and delete.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: faas-slice-keys}
spec:
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ quote .Release.Namespace }}}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE, DELETE]}
  matchConditions:
    - name: provider
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:faas-slice"
  variables:
    - name: configMap
      expression: 'request.operation == "DELETE" ? oldObject : object'
  validations:
    - message: the provider may create and delete only the ConfigMaps of its API keys
      expression: >-
        variables.configMap.metadata.name.startsWith("faas-slice-key-") ||
        request.operation == "CREATE" && object.metadata.name == "faas-slice-keys-ever-made"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: faas-slice-keys}
spec:
  policyName: faas-slice-keys
  validationActions: [Deny]
