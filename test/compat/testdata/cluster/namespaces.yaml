apiVersion: v1
items:
- apiVersion: v1
  kind: Namespace
  metadata:
    annotations:
      helm.sh/resource-policy: keep
      meta.helm.sh/release-name: faas-slice
      meta.helm.sh/release-namespace: faas-slice
    creationTimestamp: "2026-12-30T00:02:33Z"
    labels:
      app.kubernetes.io/managed-by: Helm
      kubernetes.io/metadata.name: openfaas-fn
      openfaas: "1"
    name: openfaas-fn
    resourceVersion: "304"
    uid: eef2fd26-9bc0-4908-9705-b32d0a2c6d74
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    annotations:
      openfaas: "1"
      owner: alice
    creationTimestamp: "2026-12-30T00:02:45Z"
    labels:
      kubernetes.io/metadata.name: staging
      openfaas: "1"
      team: vision
    name: staging
    resourceVersion: "540"
    uid: f23fd91b-97c0-4fd8-80f1-1fdfbf2376d6
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
kind: List
metadata:
  resourceVersion: ""
