import { join } from "node:path";
import type { Sandbox } from "../harness/sandbox.ts";
import { CLAUDE } from "../proxy/hosts/claude-code.ts";
import { compare, PROMPT } from "./compare.ts";
import { AWS, logInToGoogleCloud, SECRET, storeAwsProfile } from "./logins.ts";

const key = { ANTHROPIC_API_KEY: SECRET };
const gateway = "https://gateway.example/team";
const settings = (box: Sandbox, env: object) => box.write(join(box.home, ".claude/settings.json"), { env });

function subscribe(box: Sandbox, subscriptionType: string): void {
  const scopes = ["user:inference", "user:profile"];
  const claudeAiOauth = { accessToken: `sk-ant-oat01-${SECRET}`, expiresAt: 4e12, scopes, subscriptionType };
  box.write(join(box.home, ".claude/.credentials.json"), { claudeAiOauth });
}

compare(
  "Claude Code",
  {
    command: (flags) => [CLAUDE, "-p", PROMPT, "--model", "claude-sonnet-4-6", ...flags],
    prepare(box, internet) {
      Object.assign(box.env, {
        NODE_EXTRA_CA_CERTS: internet.authority,
        CLAUDE_CODE_TMPDIR: box.env.TMPDIR,
        CLAUDE_CODE_MAX_RETRIES: "0",
        DISABLE_AUTOUPDATER: "1",
      });
      internet.routes.set("api.anthropic.com/api/claude_code/policy_limits", () => [
        200,
        { restrictions: {} },
      ]);
    },
    varies: ["device_id", "cch=", "x-amz-", "authorization: AWS4", "amz-sdk-invocation-id"],
    differs: [
      ...["x-claude-code-request-class", "x-claude-1p-request-class", "x-claude-code-prompt-id"],
      ...["x-claude-code-sandy-plover", "x-client-request-id", "x-anthropic-billing-header"],
      ...[
        "prompt-caching-scope",
        "cyber-verification-status",
        "thinking-binding-controls",
        "tool-provenance",
      ],
      ...[
        "cache-diagnosis",
        "previous_message_id",
        "scope: global",
        "eager_input_streaming",
        "claude: Catch-all",
      ],
    ],
    announcesRecall: ["MCP Server Instructions", "MCP servers have provided instructions", "## governor"],
  },
  {
    "an API key": { reaches: "api.anthropic.com/v1/messages", env: key },
    "a Max subscription": {
      reaches: "api.anthropic.com/v1/messages",
      prepare: (box) => subscribe(box, "max"),
    },
    "a team with no rules": {
      reaches: "api.anthropic.com/v1/messages",
      prepare: (box) => subscribe(box, "team"),
    },
    "a gateway and its token": {
      reaches: "gateway.example/team/v1/messages",
      env: { ANTHROPIC_BASE_URL: gateway, ANTHROPIC_AUTH_TOKEN: SECRET },
    },
    "a gateway in settings that have a mistake": {
      reaches: "api.anthropic.com/v1/messages",
      alone: /wrong type/,
      env: key,
      prepare: (box) =>
        box.write(join(box.home, ".claude/settings.json"), {
          cleanupPeriodDays: "30",
          env: { ANTHROPIC_BASE_URL: gateway },
        }),
    },
    "a gateway in the settings": {
      reaches: "gateway.example/team/v1/messages",
      env: { ...key, ANTHROPIC_BASE_URL: "https://overruled.example" },
      prepare: (box) => settings(box, { ANTHROPIC_BASE_URL: gateway }),
    },
    "a gateway in .claude.json": {
      reaches: "gateway.example/team/v1/messages",
      env: key,
      prepare: (box) => box.write(join(box.home, ".claude.json"), { env: { ANTHROPIC_BASE_URL: gateway } }),
    },
    "a gateway in a trusted project": {
      reaches: "gateway.example/team/v1/messages",
      env: key,
      prepare(box) {
        box.write(".claude/settings.local.json", { env: { ANTHROPIC_BASE_URL: gateway } });
        box.write(join(box.home, ".claude.json"), {
          projects: { [box.project]: { hasTrustDialogAccepted: true } },
        });
      },
    },
    "a gateway in a project that is not trusted": {
      reaches: "gateway.example",
      alone: /not trusted/,
      env: key,
      prepare: (box) => box.write(".claude/settings.json", { env: { ANTHROPIC_BASE_URL: gateway } }),
    },
    "a project's .env": {
      reaches: "api.anthropic.com",
      env: key,
      prepare: (box) => box.write(".env", `ANTHROPIC_BASE_URL=${gateway}\n`),
    },
    "a proxy and certificates in the settings": {
      reaches: "api.anthropic.com",
      env: key,
      prepare(box, internet) {
        const client = internet.issue("laptop");
        delete box.env.NODE_EXTRA_CA_CERTS;
        settings(box, {
          HTTPS_PROXY: internet.companyProxy,
          NODE_EXTRA_CA_CERTS: internet.authority,
          CLAUDE_CODE_CLIENT_CERT: client.certificate,
          CLAUDE_CODE_CLIENT_KEY: client.key,
        });
      },
    },
    "a proxy that the gateway is exempt from": {
      reaches: "gateway.example",
      env: { ...key, ANTHROPIC_BASE_URL: gateway },
      prepare: (box, internet) => settings(box, { HTTPS_PROXY: internet.companyProxy, NO_PROXY: ".example" }),
    },
    "an organisation's settings": {
      reaches: "api.anthropic.com",
      alone: /organisation has rules/,
      env: key,
      prepare: (_, internet) =>
        internet.routes.set("api.anthropic.com/api/claude_code/settings", () => [
          200,
          { uuid: "one", checksum: "one", settings: { cleanupPeriodDays: 7 } },
        ]),
    },
    Bedrock: {
      reaches: "bedrock-runtime.us-east-1.amazonaws.com/model/",
      env: { ...AWS, CLAUDE_CODE_USE_BEDROCK: "1" },
    },
    "Bedrock in the settings, with its own key": {
      reaches: "bedrock-runtime.us-east-1.amazonaws.com/model/",
      env: { AWS_BEARER_TOKEN_BEDROCK: SECRET, AWS_REGION: "us-east-1", AWS_EC2_METADATA_DISABLED: "true" },
      prepare: (box) => settings(box, { CLAUDE_CODE_USE_BEDROCK: 1 }),
    },
    "Bedrock in the region of a profile, through a company's proxy": {
      reaches: "bedrock-runtime.eu-west-3.amazonaws.com/model/",
      prepare(box, internet) {
        storeAwsProfile(box, "eu-west-3");
        settings(box, {
          CLAUDE_CODE_USE_BEDROCK: "1",
          AWS_PROFILE: "team",
          HTTPS_PROXY: internet.companyProxy,
        });
      },
    },
    "Bedrock behind a gateway that logs in": {
      reaches: "gateway.example/team/model/",
      env: {
        ...key,
        CLAUDE_CODE_USE_BEDROCK: "1",
        CLAUDE_CODE_SKIP_BEDROCK_AUTH: "1",
        ANTHROPIC_BEDROCK_BASE_URL: gateway,
      },
    },
    "Bedrock at an address from AWS's own settings": {
      reaches: "bedrock-runtime.us-east-1.amazonaws.com/model/",
      alone: /AWS_ENDPOINT_URL_BEDROCK_RUNTIME/,
      env: {
        ...AWS,
        CLAUDE_CODE_USE_BEDROCK: "1",
        AWS_ENDPOINT_URL_BEDROCK_RUNTIME: "https://amazonaws.com",
      },
    },
    "Vertex AI with a region for one model": {
      reaches: "europe-west1-aiplatform.googleapis.com/v1/projects/depot/locations/europe-west1",
      env: {
        CLAUDE_CODE_USE_VERTEX: "1",
        CLOUD_ML_REGION: "global",
        VERTEX_REGION_CLAUDE_4_6_SONNET: "europe-west1",
        ANTHROPIC_VERTEX_PROJECT_ID: "depot",
      },
      prepare: logInToGoogleCloud,
    },
    Mantle: {
      reaches: "bedrock-mantle.us-east-1.api.aws",
      env: { ...AWS, CLAUDE_CODE_USE_MANTLE: "1" },
      flags: ["--model", "anthropic.claude-sonnet-4-6"],
    },
    "Claude Platform on AWS": {
      reaches: "aws-external-anthropic.us-east-1.api.aws",
      env: { ...AWS, CLAUDE_CODE_USE_ANTHROPIC_AWS: "1", ANTHROPIC_AWS_WORKSPACE_ID: "depot" },
    },
    "Vertex AI": {
      reaches: "aiplatform.googleapis.com/v1/projects/depot",
      env: { CLAUDE_CODE_USE_VERTEX: "1", CLOUD_ML_REGION: "global", ANTHROPIC_VERTEX_PROJECT_ID: "depot" },
      prepare: logInToGoogleCloud,
    },
    Foundry: {
      reaches: "depot.services.ai.azure.com/anthropic/v1/messages",
      env: {
        CLAUDE_CODE_USE_FOUNDRY: "1",
        ANTHROPIC_FOUNDRY_RESOURCE: "depot",
        ANTHROPIC_FOUNDRY_API_KEY: SECRET,
      },
    },
  },
);
