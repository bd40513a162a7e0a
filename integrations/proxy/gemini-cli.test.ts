import { gemini } from "./hosts/gemini-cli.ts";
import { testCondensing, testHost } from "./hosts/host.ts";

testHost(gemini);
testCondensing(gemini);
