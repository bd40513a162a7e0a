// Made-up logins for the clouds.

import { createHash } from "node:crypto";
import { chmodSync } from "node:fs";
import { join } from "node:path";
import type { Sandbox } from "../harness/sandbox.ts";
import { credentialsOf } from "../proxy/upstream/aws.ts";
import type { Internet } from "./internet.ts";

/** It is part of every made-up credential, so that any request with one can be found. */
export const SECRET = "made-up-secret";

/** Made-up credentials for AWS, with nothing to look up elsewhere. */
export const AWS = {
  AWS_ACCESS_KEY_ID: `AKIA-${SECRET}`,
  AWS_SECRET_ACCESS_KEY: credentialsOf(`AKIA-${SECRET}`).secretAccessKey,
  AWS_REGION: "us-east-1",
  AWS_EC2_METADATA_DISABLED: "true",
};

/** Gives a program a made-up login for Google Cloud. */
export function logInToGoogleCloud(box: Sandbox, internet: Internet): void {
  const login = { type: "authorized_user", client_id: "id", client_secret: "other", refresh_token: "other" };
  box.env.GOOGLE_APPLICATION_CREDENTIALS = box.write("../google.json", login);
  box.env.GOOGLE_CLOUD_PROJECT = "depot";
  // Codex asks this program for its token.
  chmodSync(box.write("../bin/gcloud", `#!/bin/sh\necho ${SECRET}`), 0o755);
  box.env.PATH = `${box.root}/bin:${box.env.PATH}`;
  const token = { access_token: SECRET, expires_in: 3600, token_type: "Bearer" };
  internet.routes.set("oauth2.googleapis.com/token", () => [200, token]);
}

/** Stores the profile `team` for AWS, with a key of its own. */
export function storeAwsProfile(box: Sandbox, region: string): void {
  const { accessKeyId, secretAccessKey } = credentialsOf(`AKIA-team-${SECRET}`);
  box.env.AWS_EC2_METADATA_DISABLED = "true";
  box.write(join(box.home, ".aws/config"), `[profile team]\nregion = ${region}\n`);
  box.write(
    join(box.home, ".aws/credentials"),
    `[team]\naws_access_key_id = ${accessKeyId}\naws_secret_access_key = ${secretAccessKey}\n`,
  );
}

/** Stores the profile `team` for AWS with a single sign-on, which gives a new key to each caller. */
export function logInWithSso(box: Sandbox, internet: Internet, lifetimeMs = 3_600_000): void {
  box.env.AWS_EC2_METADATA_DISABLED = "true";
  const startUrl = "https://depot.awsapps.com/start";
  const profile =
    "[profile team]\nregion = us-east-1\nsso_session = depot\nsso_account_id = 123456789012\nsso_role_name = dev";
  box.write(
    join(box.home, ".aws/config"),
    `${profile}\n[sso-session depot]\nsso_start_url = ${startUrl}\nsso_region = us-east-1\n`,
  );
  const token = { startUrl, region: "us-east-1", accessToken: SECRET, expiresAt: "2100-01-01T00:00:00Z" };
  box.write(join(box.home, `.aws/sso/cache/${createHash("sha1").update("depot").digest("hex")}.json`), token);
  internet.routes.set("portal.sso.us-east-1.amazonaws.com/federation/credentials", ({ query }) => {
    const account = new URLSearchParams(query).get("account_id");
    const credentials = credentialsOf(`ASIA${account}-${internet.arrivals.length}-${SECRET}`);
    return [200, { roleCredentials: { ...credentials, expiration: Date.now() + lifetimeMs } }];
  });
}
