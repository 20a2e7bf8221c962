apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: slaude
spec:
  tls:
    - hosts: [slaude.example.com]
      secretName: slaude-tls
  rules:
    - host: slaude.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: slaude
                port: { name: public }
