import { testContracts } from "./hosts/contracts.ts";
import { testCondensing, testHost } from "./hosts/host.ts";
import { opencode } from "./hosts/opencode.ts";

testHost(opencode);
testContracts(opencode);
testCondensing(opencode);
