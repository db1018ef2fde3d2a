# /etc/ipvet/ipvet.yaml. Every key is in docs/CONFIGURATION.md.
data_dir: /var/lib/ipvet
# public_url: https://ipvet.example.org

# Either serve TLS:
# host: 0.0.0.0
# port: 443
# tls: { cert: fullchain.pem, key: key.pem }

# Or run behind a proxy that terminates TLS:
# trusted_proxies: [127.0.0.1]
