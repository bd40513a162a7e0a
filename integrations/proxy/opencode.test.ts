import { testContracts } from "./hosts/contracts.ts";
import { testCondensing, testHost } from "./hosts/host.ts";
import { testLeaving } from "./hosts/leaving.ts";
import { opencode, withModel } from "./hosts/opencode.ts";

testHost(opencode);
testContracts(opencode);
testCondensing(opencode);
testLeaving(withModel("claude-haiku-4-5"), 200_000);
