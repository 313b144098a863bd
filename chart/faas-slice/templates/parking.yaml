{{- if not (.Values.parking).priorityClassName }}
# Any pod that needs the memory may preempt a reservation. Below -10, the cluster autoscaler also ignores it.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: faas-slice-parking}
value: -100
preemptionPolicy: Never
description: For the pods with which faas-slice reserves host memory for parked replicas.
{{- end }}
{{- if and (not .Values.allNamespaces) (ne .Values.functionNamespace .Release.Namespace) }}
---
# This namespace admits privileged pods, and has the agent's account. A Role cannot say which pods the provider may create.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: faas-slice-parking}
spec:
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ quote .Release.Namespace }}}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE, DELETE]}
  matchConditions:
    - name: provider
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:faas-slice"
  variables:
    - name: pod
      expression: 'request.operation == "DELETE" ? oldObject : object'
  validations:
    - message: in its own namespace, the provider may create and delete only reservations of memory for parking
      expression: variables.pod.metadata.?labels[?"app.kubernetes.io/component"].orValue("") == "parking"
    - message: a reservation has no volume, no variable, no privilege and none of the host's namespaces
      expression: >-
        request.operation == "DELETE" ||
        !has(object.spec.volumes) && !has(object.spec.initContainers) && !has(object.spec.resourceClaims) &&
        !object.spec.?hostPID.orValue(false) && !object.spec.?hostIPC.orValue(false) && !object.spec.?hostNetwork.orValue(false) &&
        object.spec.containers.all(c, !has(c.env) && !has(c.envFrom) && !has(c.ports) &&
          c.?securityContext.?runAsNonRoot.orValue(false) && !c.securityContext.?allowPrivilegeEscalation.orValue(true) &&
          !c.securityContext.?privileged.orValue(false) && !c.securityContext.?capabilities.?add.hasValue())
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: faas-slice-parking}
spec:
  policyName: faas-slice-parking
  validationActions: [Deny]
{{- end }}
