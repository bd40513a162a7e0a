//! The audit as a web page. [`PageFile`] writes it with its data inside, and [`Server`] serves the same page from the
//! journal as that grows. The markup, the style and the scripts are in the folder `web`.

mod details;
mod file;
mod index;
mod live;
mod server;

pub use file::{Draft, PageFile};
pub use live::Live;
pub use server::Server;

/// These are joined into one script, without their imports.
const MODULES: [&str; 12] = [
    include_str!("../web/dom.js"),
    include_str!("../web/place.js"),
    include_str!("../web/terms.js"),
    include_str!("../web/source.js"),
    include_str!("../web/summary.js"),
    include_str!("../web/days.js"),
    include_str!("../web/overview.js"),
    include_str!("../web/chart.js"),
    include_str!("../web/detail.js"),
    include_str!("../web/decisions.js"),
    include_str!("../web/session.js"),
    include_str!("../web/main.js"),
];

/// What comes before the page's data, and what comes after it. `connects_to` says which addresses its script may call.
fn frame(connects_to: &str) -> [String; 2] {
    let (before, after) = include_str!("../web/page.html").split_once("<!-- data -->").unwrap_or_default();
    let style = format!("<style>\n{}</style>", include_str!("../web/page.css"));
    let before = before.replace("connect-src 'none'", &format!("connect-src {connects_to}"));
    let lines = MODULES.iter().flat_map(|module| module.lines()).filter(|line| !line.starts_with("import "));
    let script = lines.collect::<Vec<_>>().join("\n");
    [
        before.replace("<!-- style -->", &style),
        format!("<script type=\"module\">\n{script}\n</script>{after}"),
    ]
}
