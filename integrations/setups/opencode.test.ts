import { join } from "node:path";
import type { Sandbox } from "../harness/sandbox.ts";
import { OPENCODE, QUIET } from "../proxy/hosts/opencode.ts";
import { compare, PROMPT } from "./compare.ts";
import { AWS, SECRET, storeAwsProfile } from "./logins.ts";

const key = { ANTHROPIC_API_KEY: SECRET };
const claude = ["--model", "anthropic/claude-sonnet-4-5"];
const gateway = { provider: { anthropic: { options: { baseURL: "https://gateway.example/v1" } } } };
const configure = (box: Sandbox, provider: object) =>
  box.write(join(box.home, ".config/opencode/opencode.json"), { provider });

compare(
  "OpenCode",
  {
    command: (flags) => [OPENCODE, "run", "--title", "A title", ...flags, PROMPT],
    prepare: (box, internet) => Object.assign(box.env, QUIET, { NODE_EXTRA_CA_CERTS: internet.authority }),
    varies: ["ses_", "x-amz-", "authorization: AWS4"],
    differs: [],
    announcesRecall: ["mcp_instructions>", '<server name="governor">', "</server>"],
  },
  {
    "an Anthropic key": { reaches: "api.anthropic.com/v1/messages", env: key, flags: claude },
    "a stored OpenAI key, and a company's proxy": {
      reaches: "api.openai.com/v1/responses",
      flags: ["--model", "openai/gpt-5.5"],
      prepare(box, internet) {
        box.env.HTTPS_PROXY = internet.companyProxy;
        box.write(join(box.home, ".local/share/opencode/auth.json"), {
          openai: { type: "api", key: SECRET },
        });
      },
    },
    "a Google key": {
      reaches: "generativelanguage.googleapis.com/v1beta/models/",
      env: { GOOGLE_GENERATIVE_AI_API_KEY: SECRET },
      flags: ["--model", "google/gemini-2.5-pro"],
    },
    "an OpenRouter key": {
      reaches: "openrouter.ai/api/v1/chat/completions",
      env: { OPENROUTER_API_KEY: SECRET },
      flags: ["--model", "openrouter/openai/gpt-5.5"],
    },
    "a gateway in the environment": {
      reaches: "gateway.example/team/messages",
      env: { ...key, ANTHROPIC_BASE_URL: "https://gateway.example/team" },
      flags: claude,
    },
    "a gateway in the project that --dir names": {
      reaches: "gateway.example/v1/messages",
      env: key,
      flags: [...claude, "--dir", "../other"],
      prepare: (box) => box.write("../other/.opencode/opencode.json", gateway),
    },
    "a gateway in the project that PWD names": {
      reaches: "gateway.example/v1/messages",
      env: key,
      flags: claude,
      prepare: (box) => {
        box.write("../other/opencode.json", gateway);
        box.env.PWD = join(box.root, "other");
      },
    },
    "an address that is only for models of the user's own": {
      reaches: "api.anthropic.com",
      alone: /options.baseURL/,
      env: key,
      flags: claude,
      prepare: (box) => configure(box, { anthropic: { api: "https://gateway.example/v1" } }),
    },
    "a gateway in a project's .env": {
      reaches: "api.anthropic.com",
      env: key,
      flags: claude,
      prepare: (box) => box.write(".env", "ANTHROPIC_BASE_URL=https://gateway.example/v1\n"),
    },
    "a provider of the user's own": {
      reaches: "gateway.example/v1/chat/completions",
      flags: ["--model", "team/small"],
      prepare: (box) =>
        configure(box, {
          team: {
            npm: "@ai-sdk/openai-compatible",
            options: { baseURL: "https://gateway.example/v1", apiKey: SECRET },
            models: { small: {} },
          },
        }),
    },
    Bedrock: {
      reaches: "vpce-1.us-east-1.amazonaws.com/model/",
      env: AWS,
      flags: ["--model", "amazon-bedrock/anthropic.claude-sonnet-4-6"],
      prepare: (box) =>
        configure(box, {
          "amazon-bedrock": { options: { baseURL: "https://vpce-1.us-east-1.amazonaws.com" } },
        }),
    },
    "Bedrock with a profile, which outranks its variables": {
      reaches: "bedrock-runtime.eu-west-3.amazonaws.com/model/eu.",
      env: AWS,
      flags: ["--model", "amazon-bedrock/anthropic.claude-sonnet-4-6"],
      prepare(box) {
        storeAwsProfile(box, "us-west-2");
        configure(box, { "amazon-bedrock": { options: { profile: "team", region: "eu-west-3" } } });
      },
    },
    "Bedrock's Mantle": {
      reaches: "bedrock-mantle.us-east-1.api.aws/openai/v1/responses",
      env: AWS,
      flags: ["--model", "amazon-bedrock/openai.gpt-5.5"],
    },
    "an open model on Mantle, with Bedrock's own key": {
      reaches: "bedrock-mantle.us-east-1.api.aws/v1/responses",
      env: { AWS_BEARER_TOKEN_BEDROCK: SECRET, AWS_EC2_METADATA_DISABLED: "true" },
      flags: ["--model", "amazon-bedrock/openai.gpt-oss-120b"],
    },
    "Claude on Azure": {
      reaches: "depot.services.ai.azure.com/anthropic/v1/messages",
      env: { AZURE_RESOURCE_NAME: "depot" },
      flags: ["--model", "azure/claude-sonnet-4-6"],
      prepare: (box) =>
        box.write(join(box.home, ".local/share/opencode/auth.json"), { azure: { type: "api", key: SECRET } }),
    },
    "Kimi on Azure": {
      reaches: "depot.services.ai.azure.com/models/chat/completions",
      env: { AZURE_API_KEY: SECRET, AZURE_RESOURCE_NAME: "depot" },
      flags: ["--model", "azure/kimi-k2.6"],
    },
    "Azure by its resource's name": {
      reaches: "depot.openai.azure.com/openai/v1/responses",
      env: { AZURE_API_KEY: SECRET, AZURE_RESOURCE_NAME: "depot" },
      flags: ["--model", "azure/gpt-5.5"],
    },
    "Azure by its address": {
      reaches: "depot.openai.azure.com/openai/v1/responses",
      env: { AZURE_API_KEY: SECRET, AZURE_RESOURCE_NAME: "depot" },
      flags: ["--model", "azure/gpt-5.5"],
      prepare: (box) =>
        configure(box, { azure: { options: { baseURL: "https://depot.openai.azure.com/openai" } } }),
    },
  },
);
