//! The markup, the style and the scripts around the page's data.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, json};

/// The page is one file, so an import map holds each module under the name by which the others import it.
const MODULES: [(&str, &str); 17] = [
    ("chart.js", include_str!("../web/chart.js")),
    ("controls.js", include_str!("../web/controls.js")),
    ("days.js", include_str!("../web/days.js")),
    ("decisions.js", include_str!("../web/decisions.js")),
    ("detail.js", include_str!("../web/detail.js")),
    ("dom.js", include_str!("../web/dom.js")),
    ("format.js", include_str!("../web/format.js")),
    ("main.js", include_str!("../web/main.js")),
    ("now.js", include_str!("../web/now.js")),
    ("overview.js", include_str!("../web/overview.js")),
    ("place.js", include_str!("../web/place.js")),
    ("session.js", include_str!("../web/session.js")),
    ("source.js", include_str!("../web/source.js")),
    ("story.js", include_str!("../web/story.js")),
    ("summary.js", include_str!("../web/summary.js")),
    ("sums.js", include_str!("../web/sums.js")),
    ("terms.js", include_str!("../web/terms.js")),
];

/// What comes before the page's data, and what comes after it. `connects_to` says which addresses its script may call.
pub(crate) fn frame(connects_to: &str) -> [String; 2] {
    let (before, after) = include_str!("../web/page.html").split_once("<!-- data -->").unwrap_or_default();
    let style = format!("<style>\n{}</style>", include_str!("../web/page.css"));
    let before = before.replace("connect-src 'none'", &format!("connect-src {connects_to}"));
    let mut imports = Map::new();
    for (name, source) in MODULES {
        let address = format!("data:text/javascript;charset=utf-8;base64,{}", BASE64_STANDARD.encode(source));
        imports.insert(format!("page/{name}"), address.into());
    }
    let map = format!("<script type=\"importmap\">{}</script>", json!({"imports": imports}));
    let start = "<script type=\"module\">import \"page/main.js\";</script>";
    [before.replace("<!-- style -->", &style), format!("{map}\n{start}{after}")]
}
