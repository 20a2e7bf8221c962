# The public port alone: health and metrics stay inside the cluster.
apiVersion: v1
kind: Service
metadata:
  name: slaude
spec:
  selector:
    app.kubernetes.io/name: slaude
  ports:
    - { name: public, port: 80, targetPort: public }
