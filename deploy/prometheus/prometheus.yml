# Put the coordinator's trusted.pem and secrets/metrics.token beside this file.
scrape_configs:
  - job_name: svmcert
    scrape_interval: 15s
    scheme: https
    tls_config: { ca_file: trusted.pem, server_name: svmcert-coordinator }
    authorization: { credentials_file: metrics.token }
    static_configs: [{ targets: ["svmcert-coordinator:7070"] }]
