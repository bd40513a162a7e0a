import { join } from "node:path";
import { NODE_MODULES, type Sandbox } from "../harness/sandbox.ts";
import { compare, PROMPT } from "./compare.ts";
import { SECRET } from "./logins.ts";

const key = { GEMINI_API_KEY: SECRET };
const google = "generativelanguage.googleapis.com/v1beta/models/";
const gateway = "GOOGLE_GEMINI_BASE_URL=https://gateway.example/team\n";
const trust = (box: Sandbox, rules: object) =>
  box.write(join(box.home, ".gemini/trustedFolders.json"), rules);

function logIn(box: Sandbox, selectedType?: string): void {
  box.write(join(box.home, ".gemini/settings.json"), {
    security: { auth: { selectedType } },
    privacy: { usageStatisticsEnabled: false },
    general: { enableAutoUpdate: false },
  });
}

compare(
  "Gemini CLI",
  {
    command: (flags) => [join(NODE_MODULES, ".bin/gemini"), "-m", "gemini-2.5-pro", ...flags, "-p", PROMPT],
    prepare(box, internet) {
      box.env.NODE_EXTRA_CA_CERTS = internet.authority;
      logIn(box, "gemini-api-key");
      trust(box, { [box.project]: "TRUST_FOLDER" });
    },
    varies: [],
    differs: [".gemini/tmp"],
    announcesRecall: [
      "loaded_context>",
      "project_context>",
      "tool server 'governor'",
      "of server instructions]",
    ],
  },
  {
    "a key in .env, and no chosen login": {
      reaches: google,
      prepare(box) {
        logIn(box);
        box.write(".env", `GEMINI_API_KEY=${SECRET}\n`);
      },
    },
    "a gateway in a trusted folder's .env": {
      reaches: "gateway.example/team/v1beta/models/",
      env: key,
      prepare: (box) => box.write(".env", gateway),
    },
    "a gateway in the .env of a folder that is not trusted": {
      reaches: "",
      alone: /trust this folder/,
      env: key,
      flags: ["--skip-trust"],
      prepare(box) {
        box.write(".env", gateway);
        trust(box, { [box.root]: "TRUST_FOLDER", [box.project]: "DO_NOT_TRUST" });
      },
    },
    "a company's proxy in its own .env": {
      reaches: google,
      env: key,
      prepare: (box, internet) =>
        box.write(join(box.home, ".gemini/.env"), `HTTPS_PROXY=${internet.companyProxy}\n`),
    },
    "Vertex AI": {
      reaches: "aiplatform.googleapis.com",
      alone: /vertex-ai/,
      env: { GOOGLE_API_KEY: SECRET },
      prepare: (box) => logIn(box, "vertex-ai"),
    },
  },
);
