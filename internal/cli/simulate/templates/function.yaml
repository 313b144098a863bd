apiVersion: faasshare.tum/v1
kind: SharePod
metadata:
  name: "{{ Name }}"
  namespace: "{{ Namespace }}"
  annotations:
    kubeshare/gpu_request: "0.25"
spec:
  replicas: 1
  podSpec:
    containers:
      - name: function
        image: simulated.invalid/function:1
        resources:
          requests: {cpu: 100m, memory: 128Mi}
