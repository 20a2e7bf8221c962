apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: slaude
spec:
  # Add ingressClassName if the cluster has no default class. The certificate in slaude-tls is yours to provide.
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
