# A server under ge_prof, with its metrics served by a sidecar. The image is yours, with ge_prof
# installed. Both containers must run as one user, and mount the volumes at the same paths.
apiVersion: v1
kind: ConfigMap
metadata:
  name: ge-prof
data:
  acl.json: |
    {"profiler": {"switch": "off", "output": "/var/lib/ge_prof"},
     "ge_prof": {"monitor": true, "watch": true, "folder_limit": "5GB"}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: detector
spec:
  selector:
    matchLabels: {app: detector}
  template:
    metadata:
      labels: {app: detector}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9400"
    spec:
      securityContext: {runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000}
      containers:
        - name: server
          image: example.com/detector:1
          command: [ge-prof, run, --config, /etc/ge_prof/acl.json, --]
          args: [uvicorn, "server:app", --workers=2, --host=0.0.0.0]
          ports:
            - {name: http, containerPort: 8000}
          resources:
            limits:
              huawei.com/Ascend910: 1 # as your cluster's device plugin names it
          volumeMounts:
            - {name: config, mountPath: /etc/ge_prof} # a subPath mount would never see changes
            - {name: records, mountPath: /var/lib/ge_prof}
            - {name: shm, mountPath: /dev/shm}
        - name: metrics
          image: example.com/detector:1
          command: [ge-prof, metrics, /var/lib/ge_prof, "--listen=0.0.0.0:9400"]
          ports:
            - {name: metrics, containerPort: 9400}
          resources:
            requests: {cpu: 20m, memory: 128Mi}
          volumeMounts:
            - {name: records, mountPath: /var/lib/ge_prof, readOnly: true}
            - {name: shm, mountPath: /dev/shm, readOnly: true}
      volumes:
        - name: config
          configMap: {name: ge-prof}
        # These two outlive a killed container, with its last records. To outlive the pod, make the
        # first a persistent volume. Keep its size above folder_limit and an open capture's 1 GB.
        - name: records
          emptyDir: {sizeLimit: 8Gi}
        - name: shm
          emptyDir: {medium: Memory, sizeLimit: 256Mi}
