"""Makes a new NATS operator, account and user. Writes user.creds and stranger.creds into the folder named, and
prints the server's configuration."""
import base64
import binascii
import json
import os
import pathlib
import subprocess
import sys

folder = pathlib.Path(sys.argv[1])
OPERATOR, ACCOUNT, USER, SEED = (ord(letter) - ord("A") << 3 for letter in "OAUS")
PKCS8_ED25519 = bytes.fromhex("302e020100300506032b657004220420")


def nkey(raw):
    return base64.b32encode(raw + binascii.crc_hqx(raw, 0).to_bytes(2, "little")).decode().rstrip("=")


def base64url(raw):
    return base64.urlsafe_b64encode(raw).decode().rstrip("=")


class Key:
    def __init__(self, kind):
        secret = os.urandom(32)
        self.file = folder / os.urandom(8).hex()
        self.file.write_bytes(PKCS8_ED25519 + secret)
        public = subprocess.check_output(
            ["openssl", "pkey", "-inform", "DER", "-in", self.file, "-pubout", "-outform", "DER"])
        self.public = nkey(bytes([kind]) + public[-32:])
        self.seed = nkey(bytes([SEED | kind >> 5, (kind & 31) << 3]) + secret)

    def vouch(self, subject, kind, **claims):
        parts = ({"typ": "JWT", "alg": "ed25519-nkey"},
                 {"iss": self.public, "sub": subject.public, "nats": {"type": kind, "version": 2, **claims}})
        text = ".".join(base64url(json.dumps(part).encode()) for part in parts)
        (folder / "text").write_text(text)
        return text + "." + base64url(subprocess.check_output(
            ["openssl", "pkeyutl", "-sign", "-rawin", "-keyform", "DER", "-inkey", self.file, "-in", folder / "text"]))


operator, system, account, user = Key(OPERATOR), Key(ACCOUNT), Key(ACCOUNT), Key(USER)
unlimited = dict.fromkeys(["subs", "data", "payload"], -1)
token = account.vouch(user, "user", **unlimited)
for name, seed in ("user", user.seed), ("stranger", Key(USER).seed):
    (folder / f"{name}.creds").write_text(
        f"-----BEGIN NATS USER JWT-----\n{token}\n------END NATS USER JWT------\n\n"
        f"-----BEGIN USER NKEY SEED-----\n{seed}\n------END USER NKEY SEED------\n")

limits = {**unlimited, **dict.fromkeys(["conn", "mem_storage", "disk_storage", "streams", "consumer"], -1)}
print(f"""operator: "{operator.vouch(operator, "operator")}"
system_account: {system.public}
resolver: MEMORY
resolver_preload: {{
  {system.public}: "{operator.vouch(system, "account")}"
  {account.public}: "{operator.vouch(account, "account", limits=limits)}"
}}""")
