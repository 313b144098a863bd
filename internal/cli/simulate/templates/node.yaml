apiVersion: v1
kind: Node
metadata:
  name: "{{ Name }}"
  labels:
    kubernetes.io/hostname: "{{ Name }}"
    kubernetes.io/os: linux
    kubernetes.io/arch: amd64
    type: kwok
