import { appendFileSync } from "node:fs";
import { join } from "node:path";
import type { Sandbox } from "../harness/sandbox.ts";
import { CODEX } from "../proxy/hosts/codex.ts";
import { compare, PROMPT } from "./compare.ts";
import type { Internet } from "./internet.ts";
import { AWS, logInToGoogleCloud, SECRET, storeAwsProfile } from "./logins.ts";

const key = { CODEX_API_KEY: SECRET };
const configure = (box: Sandbox, toml: string) => appendFileSync(join(box.home, ".codex/config.toml"), toml);

function subscribe(box: Sandbox, internet: Internet, plan: string, origin: string): void {
  const account = { chatgpt_plan_type: plan, chatgpt_account_id: "depot", chatgpt_user_id: "ada" };
  const claims = Buffer.from(JSON.stringify({ exp: 4e9, "https://api.openai.com/auth": account }));
  const token = `e30.${claims.toString("base64url")}.${SECRET}`;
  box.write(join(box.home, ".codex/auth.json"), {
    auth_mode: "chatgpt",
    tokens: { id_token: token, access_token: token, refresh_token: "other", account_id: "depot" },
    last_refresh: new Date().toISOString(),
  });
  const routing = { workspace_backend_origin: origin, account_routing_override: "NO_CONSTRAINT" };
  const accounts = [{ id: "depot", structure: "workspace", plan_type: plan, ...routing }];
  internet.routes.set("chatgpt.com/backend-api/wham/accounts/check", () => [200, { accounts }]);
  internet.routes.set("chatgpt.com/backend-api/wham/config/bundle", () => [200, {}]);
}

const provider = (id: string, url: string, more = "") => `model_provider = "${id}"
[model_providers.${id}]
name = "${id}"
base_url = "${url}"
env_key = "CODEX_API_KEY"
${more}`;

compare(
  "Codex",
  {
    command: (flags) => [CODEX, "exec", "--skip-git-repo-check", ...flags, PROMPT],
    prepare(box, internet) {
      box.env.SSL_CERT_FILE = internet.authority;
      const quiet = "check_for_update_on_startup = false\nfeatures = { plugins = false, apps = false }\n";
      box.write(join(box.home, ".codex/config.toml"), quiet);
    },
    varies: ["create_time", "x-codex-turn-metadata", "x-amz-", "authorization: AWS4"],
    differs: [],
    announcesRecall: [],
  },
  {
    "an API key": { reaches: "api.openai.com/v1/responses", env: key },
    "a personal ChatGPT plan": {
      reaches: "chatgpt.com/backend-api/codex/responses",
      prepare: (box, internet) => subscribe(box, internet, "pro", "https://chatgpt.com"),
    },
    "a workspace with a regional address": {
      reaches: "eu.chatgpt.com/backend-api/codex/responses",
      alone: /workspace/,
      prepare: (box, internet) => subscribe(box, internet, "enterprise", "https://eu.chatgpt.com"),
    },
    "a gateway in a profile": {
      reaches: "gateway.example/v1/responses",
      env: key,
      flags: ["-pwork"],
      prepare: (box) =>
        box.write(join(box.home, ".codex/work.config.toml"), provider("team", "https://gateway.example/v1")),
    },
    "a gateway in a configuration that is ignored": {
      reaches: "api.openai.com",
      env: key,
      flags: ["--ignore-user-config"],
      prepare: (box) => configure(box, provider("team", "https://gateway.example/v1")),
    },
    "a gateway in a project, which cannot choose one": {
      reaches: "api.openai.com",
      env: { ...key, OPENAI_BASE_URL: "https://ignored.example/v1" },
      prepare: (box) => box.write(".codex/config.toml", 'openai_base_url = "https://gateway.example/v1"'),
    },
    "a company's proxy and certificate": {
      reaches: "api.openai.com",
      env: key,
      prepare(box, internet) {
        delete box.env.SSL_CERT_FILE;
        Object.assign(box.env, {
          HTTPS_PROXY: internet.companyProxy,
          CODEX_CA_CERTIFICATE: internet.authority,
        });
      },
    },
    "a proxy in its own .env": {
      reaches: "api.openai.com",
      alone: /HTTPS_PROXY/,
      env: key,
      prepare: (box, internet) =>
        box.write(join(box.home, ".codex/.env"), `HTTPS_PROXY=${internet.companyProxy}\n`),
    },
    Azure: {
      reaches: "depot.openai.azure.com/openai/v1/responses",
      env: key,
      prepare: (box) =>
        configure(
          box,
          provider(
            "azure",
            "https://depot.openai.azure.com/openai/v1",
            'query_params = { api-version = "preview" }',
          ),
        ),
    },
    Bedrock: {
      reaches: "bedrock-mantle.us-east-1.api.aws/openai/v1/responses",
      env: AWS,
      prepare: (box) =>
        configure(
          box,
          'model_provider = "amazon-bedrock"\nmodel_providers.amazon-bedrock.aws.region = "us-east-1"',
        ),
    },
    "Bedrock's runtime": {
      reaches: "bedrock-runtime.us-east-1.amazonaws.com/openai/v1/responses",
      env: AWS,
      flags: ["-c", "model_provider=amazon-bedrock-runtime"],
    },
    "Bedrock with a profile that outranks its variables": {
      reaches: "bedrock-mantle.us-west-2.api.aws/openai/v1/responses",
      env: AWS,
      prepare(box) {
        delete box.env.AWS_REGION;
        storeAwsProfile(box, "us-west-2");
        configure(
          box,
          'model_provider = "amazon-bedrock"\nmodel_providers.amazon-bedrock.aws.profile = "team"',
        );
      },
    },
    "Bedrock with its own key": {
      reaches: "bedrock-mantle.us-east-1.api.aws/openai/v1/responses",
      env: { AWS_BEARER_TOKEN_BEDROCK: SECRET, AWS_REGION: "us-east-1", AWS_EC2_METADATA_DISABLED: "true" },
      flags: ["-c", "model_provider=amazon-bedrock"],
    },
    "Vertex AI": {
      reaches: "aiplatform.googleapis.com/v1/projects/depot",
      prepare(box, internet) {
        logInToGoogleCloud(box, internet);
        configure(
          box,
          'model_provider = "gcp"\nmodel_providers.gcp = { project_id = "depot", location = "global" }',
        );
      },
    },
  },
);
