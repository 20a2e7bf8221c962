apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: slaude
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 5Gi
