# The base, with providers sending the browser straight to slaude. Put your host name here and in ingress.yaml.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - ../base
  - service.yaml
  - ingress.yaml

configMapGenerator:
  - name: slaude-settings
    behavior: merge
    literals:
      # Empty means unset: only one callback mode can be on.
      - SLAUDE_OAUTH_REDIRECT_URL=
      - SLAUDE_OAUTH_PUBLIC_URL=https://slaude.example.com
      # Empty this one too if providers cannot reach the host, as behind a VPN.
      - SLAUDE_OAUTH_CLIENT_METADATA_URL=https://slaude.example.com/client-metadata.json
      - SLAUDE_PUBLIC_HOST=0.0.0.0

patches:
  - target: { kind: Deployment, name: slaude }
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/ports/-
        value: { name: public, containerPort: 3000 }
