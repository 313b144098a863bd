{{- define "faas-slice.rules.functions" -}}
- {apiGroups: [faasshare.tum], resources: [sharepods], verbs: [get, list, watch, create, patch, delete]}
- {apiGroups: [faasshare.tum], resources: [sharepods/status, sharepods/finalizers], verbs: [update]}
- {apiGroups: [faasshare.tum], resources: [functionprofiles], verbs: [get, list, watch, create, update, delete]}
- {apiGroups: [faasshare.tum], resources: [functiongroups], verbs: [get, list, watch, create, update, delete]}
- {apiGroups: [faasshare.tum], resources: [functionprofiles/status, functiongroups/status], verbs: [update]}
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, patch, delete]}
- {apiGroups: [""], resources: [pods/log], verbs: [get]}
- {apiGroups: [""], resources: [secrets], verbs: [get, list, create, patch, delete]}
- {apiGroups: [""], resources: [serviceaccounts], verbs: [get]}
- {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, list, watch, patch]}
- {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch, create, update, delete]}
- {apiGroups: [metrics.k8s.io], resources: [pods], verbs: [list]}
- {apiGroups: [""], resources: [events], verbs: [list]}
- {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
{{- end }}
{{- define "faas-slice.rules.fleet" -}}
- {apiGroups: [""], resources: [nodes, persistentvolumes], verbs: [list, watch]}
{{- if .Values.allNamespaces }}
- {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch, create, patch, delete]}
{{- else }}
- {apiGroups: [""], resources: [namespaces], resourceNames: [{{ quote .Values.functionNamespace }}], verbs: [get]}
{{- end }}
- {apiGroups: [faasshare.tum], resources: [gpunodes], verbs: [list, watch]}
- {apiGroups: [faasshare.tum], resources: [gpunodes/status], verbs: [patch]}
{{- end }}
{{- define "faas-slice.rules.self" -}}
- {apiGroups: [""], resources: [services], resourceNames: [faas-slice, faas-slice-drain], verbs: [get]}
- {apiGroups: [""], resources: [pods], verbs: [list, watch, create, delete]}
- {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, delete]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [faas-slice], verbs: [get, update]}
{{- end }}
{{- define "faas-slice.rules.agentPods" -}}
- {apiGroups: [faasshare.tum], resources: [functionprofiles], verbs: [get]}
- {apiGroups: [""], resources: [pods], verbs: [list, watch]}
{{- end }}
{{- define "faas-slice.rules.agent" -}}
- {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
- {apiGroups: [faasshare.tum], resources: [gpunodes], verbs: [list, watch, create]}
- {apiGroups: [faasshare.tum], resources: [gpunodes/status], verbs: [patch]}
{{- end }}
{{- $functions := ternary "" .Values.functionNamespace .Values.allNamespaces -}}
apiVersion: v1
kind: ServiceAccount
metadata: {name: faas-slice, namespace: {{ .Release.Namespace }}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: faas-slice-agent, namespace: {{ .Release.Namespace }}}
{{- range $grant := list
  (list "faas-slice-functions" "faas-slice" "functions" $functions)
  (list "faas-slice-fleet" "faas-slice" "fleet" "")
  (list "faas-slice-self" "faas-slice" "self" .Release.Namespace)
  (list "faas-slice-agent-pods" "faas-slice-agent" "agentPods" $functions)
  (list "faas-slice-agent" "faas-slice-agent" "agent" "")
}}
{{ include "faas-slice.grant" (dict "root" $ "name" (index $grant 0) "account" (index $grant 1) "namespace" (index $grant 3)
  "rules" (include (print "faas-slice.rules." (index $grant 2)) $)) }}
{{- end }}
