# The PostgreSQL server that docs/guides/deploying/kubernetes.md expects. It takes only TLS, and only with a password.
apiVersion: v1
kind: Pod
metadata: { name: postgres, labels: { app: postgres } }
spec:
  terminationGracePeriodSeconds: 1
  securityContext: { runAsNonRoot: true, runAsUser: 999, fsGroup: 999, seccompProfile: { type: RuntimeDefault } }
  containers:
    - name: postgres
      image: wocbots-test-postgres:1
      imagePullPolicy: Never
      securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
      resources: { requests: { cpu: 200m } } # or it would be the first to starve
      command: [sh, -ec]
      args:
        - |
          initdb --encoding=UTF8 --no-sync
          echo "hostssl sameuser all all scram-sha-256" >$PGDATA/pg_hba.conf
          for name in crowd bank; do
            echo "CREATE USER $name PASSWORD 'password of $name'"
            echo "CREATE DATABASE $name OWNER $name"
          done | postgres --single -F
          exec postgres -F -h '*' -l --ssl_cert_file=/tls/tls.crt --ssl_key_file=/tls/tls.key
      startupProbe: { exec: { command: [pg_isready] }, periodSeconds: 2, timeoutSeconds: 20, failureThreshold: 150 }
      volumeMounts: [{ name: tls, mountPath: /tls }]
  volumes: [{ name: tls, secret: { secretName: postgres, defaultMode: 0640 } }]
---
apiVersion: v1
kind: Service
metadata: { name: postgres }
spec: { selector: { app: postgres }, ports: [{ port: 5432 }] }
