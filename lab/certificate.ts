import { execFileSync } from "node:child_process";
import { join } from "node:path";

/** Writes `cert.pem` and `key.pem`, and returns their paths. `altName` is such as `IP:127.0.0.1`. */
export function createSelfSignedCertificate(directory: string, altName: string) {
  const [cert, key] = [join(directory, "cert.pem"), join(directory, "key.pem")];
  const request = `req -x509 -newkey rsa:2048 -nodes -subj /CN=ipvet -addext subjectAltName=${altName}`;
  execFileSync("openssl", [...request.split(" "), "-keyout", key, "-out", cert], { stdio: "pipe" });
  return { cert, key };
}
