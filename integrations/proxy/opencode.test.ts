import { testCondensing, testHost } from "./hosts/host.ts";
import { opencode } from "./hosts/opencode.ts";

testHost(opencode);
testCondensing(opencode);
