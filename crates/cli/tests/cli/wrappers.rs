//! `install wrappers`, around a shell script that stands in for a host.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::support::{GOVERNOR, Ran, Sandbox};

const WRAPPERS: &str = ".local/share/governor/bin";
/// It says whether it is behind the proxy, and prints its last argument.
const HOST: &str = r#"#!/bin/sh
for last; do :; done
echo "${GOVERNOR_PROXIED:+proxied }$last"; echo own >&2; exit 7
"#;

fn write_program(sandbox: &Sandbox, name: &str, text: &str) {
    fs::set_permissions(sandbox.write(name, text), Permissions::from_mode(0o755)).unwrap();
}

/// A program with the wrappers and the host on its PATH, for a user of bash.
fn on_path(sandbox: &Sandbox, program: &str, arguments: &[&str]) -> Command {
    let folders = [WRAPPERS, "updated", "bin"].map(|name| sandbox.path(name).display().to_string());
    let mut command = sandbox.program(program);
    command.args(arguments).env("PATH", folders.join(":")).env("SHELL", "/bin/bash");
    command
}

fn wrapped() -> Sandbox {
    let sandbox = Sandbox::new();
    write_program(&sandbox, "bin/claude", HOST);
    Ran::of(&mut on_path(&sandbox, GOVERNOR, &["install", "wrappers"])).expect(0);
    sandbox
}

fn claude(sandbox: &Sandbox, arguments: &[&str]) -> Ran {
    Ran::of(&mut on_path(sandbox, "claude", arguments)).expect(7)
}

#[test]
fn a_wrapper_passes_on_the_arguments_the_streams_and_the_status() {
    let sandbox = wrapped();
    let ran = claude(&sandbox, &["-p", "two  'words' $HOME *"]);
    assert_eq!([ran.stdout, ran.stderr], ["proxied two  'words' $HOME *\n", "own\n"]);
    for plain in ["--version", "update", "--bg"] {
        assert_eq!(claude(&sandbox, &[plain]).stdout, format!("{plain}\n"));
    }
    assert!(!sandbox.path(WRAPPERS).join("codex").exists());
}

#[test]
fn a_host_is_found_after_it_has_moved_and_without_the_path() {
    let sandbox = wrapped();
    Ran::of(&mut sandbox.program(sandbox.path(WRAPPERS).join("claude"))).expect(7).says("proxied");
    write_program(&sandbox, "updated/claude", "#!/bin/sh\necho newer; exit 7");
    claude(&sandbox, &[]).says("newer");
}

#[test]
fn the_host_starts_whatever_is_wrong_with_the_governor() {
    let sandbox = wrapped();
    sandbox.write(".governor/policy.toml", "no TOML");
    assert_eq!(claude(&sandbox, &["hello"]).says("not governed").says("policy.toml").stdout, "hello\n");

    let wrapper = format!("{WRAPPERS}/claude");
    let script = fs::read_to_string(sandbox.path(&wrapper)).unwrap();
    write_program(&sandbox, &wrapper, &script.replace(GOVERNOR, "./broken"));
    Ran::of(&mut on_path(&sandbox, GOVERNOR, &["doctor"])).expect(1).says("is gone");
    for broken in [None, Some(""), Some("#!/bin/sh\nkill -SEGV $$")] {
        if let Some(text) = &broken {
            write_program(&sandbox, "broken", text);
        }
        assert_eq!(claude(&sandbox, &["hello"]).says("not governed").stdout, "hello\n");
    }
}

#[test]
fn a_new_shell_finds_the_wrapper_and_doctor_gives_the_editors_settings() {
    let sandbox = wrapped();
    let mut shell = sandbox.program("sh");
    Ran::of(shell.args(["-c", ". ./.profile; command -v claude"])).expect(0).says(WRAPPERS);
    Ran::of(&mut on_path(&sandbox, GOVERNOR, &["doctor"])).expect(0).says("claudeCode.claudeProcessWrapper");
    let mut doctor = sandbox.command(&["doctor"]);
    Ran::of(doctor.env("PATH", sandbox.path("bin"))).expect(1).says("comes first on the PATH");
}

#[test]
fn uninstall_leaves_no_trace() {
    for own in ["", "alias a=b", "alias a=b\n", "alias a=b\n\n"] {
        let sandbox = Sandbox::new();
        write_program(&sandbox, "bin/claude", HOST);
        let startup = sandbox.write(".bashrc", own);
        let governor = |arguments: &[&str]| Ran::of(&mut on_path(&sandbox, GOVERNOR, arguments)).expect(0);
        governor(&["install", "wrappers", "--dry-run"]).says("+export PATH=");
        assert!(!sandbox.path(".local").exists());
        governor(&["install", "wrappers"]);
        governor(&["install", "wrappers"]).says("Nothing to change");
        governor(&["uninstall", "wrappers"]);
        assert_eq!(fs::read_to_string(&startup).unwrap(), own);
        assert_eq!(fs::read_dir(sandbox.path("")).unwrap().count(), 2);

        governor(&["install", "wrappers"]);
        sandbox.write(".bashrc", fs::read_to_string(&startup).unwrap() + "alias c=d\n");
        governor(&["uninstall", "wrappers"]);
        let text = fs::read_to_string(&startup).unwrap();
        assert_eq!(
            Vec::from_iter(text.lines().filter(|line| !line.is_empty()))
                .join(";")
                .trim_start_matches("alias a=b;"),
            "alias c=d"
        );
    }
}

#[test]
fn a_folder_that_cannot_go_on_the_path_is_refused() {
    let sandbox = Sandbox::new();
    for home in ["a:b", "a\nb"] {
        Ran::of(sandbox.command(&["install", "wrappers"]).env("HOME", sandbox.path(home)))
            .expect(2)
            .says("cannot go on the PATH");
    }
}

#[test]
fn with_no_host_there_is_nothing_to_install() {
    let sandbox = Sandbox::new();
    Ran::of(sandbox.command(&["install", "wrappers"]).env("PATH", sandbox.path("bin")))
        .expect(2)
        .says("nothing to wrap");
}

#[test]
fn the_host_starts_beside_another_tools_shim_and_beside_a_link_to_the_wrapper() {
    let sandbox = wrapped();
    let shim = r#"#!/bin/sh
IFS=:; for folder in $PATH; do [ "$folder" != "${0%/*}" ] && [ -x "$folder/claude" ] && exec "$folder/claude" "$@"; done"#;
    write_program(&sandbox, "shims/claude", shim);
    fs::create_dir(sandbox.path("links")).unwrap();
    std::os::unix::fs::symlink(sandbox.path(WRAPPERS).join("claude"), sandbox.path("links/claude")).unwrap();
    for folders in [
        [WRAPPERS, "shims"],
        ["shims", WRAPPERS],
        ["links", WRAPPERS],
        [WRAPPERS, "links"],
        ["links", "shims"],
    ] {
        let path = [folders[0], folders[1], "bin"].map(|name| sandbox.path(name).display().to_string());
        let ran = Ran::of(sandbox.program("claude").arg("hello").env("PATH", path.join(":"))).expect(7);
        assert_eq!(ran.stdout, "proxied hello\n", "{folders:?}");
    }

    fs::remove_file(sandbox.path("bin/claude")).unwrap();
    let path = [WRAPPERS, "shims"].map(|name| sandbox.path(name).display().to_string());
    Ran::of(sandbox.program("claude").arg("--version").env("PATH", path.join(":")))
        .expect(127)
        .says("not on the PATH");
}
