# shellcheck shell=sh
# Waits until the mounted certificate names this pod's address, which is added once the pod has one.
trap 'exit 143' TERM
if ! command -v openssl >/dev/null; then
  echo "tlsOptions needs openssl in the Ray image" | tee /dev/termination-log
  exit 1
fi
echo "Waiting for the certificate to name $POD_IP."
until openssl x509 -in /etc/ray/tls/tls.crt -noout -checkip "$POD_IP" 2>/dev/null | grep -q 'does match'; do
  sleep 1
done
echo "The certificate names $POD_IP."
