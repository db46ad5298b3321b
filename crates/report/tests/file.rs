#![allow(clippy::unwrap_used)]

use std::cell::Cell;
use std::fs;
use std::path::{Path, PathBuf};

use collsim_base::{Error, Result};
use collsim_report::{Content, save};

fn files(folder: &Path, names: &[&str], text: &str) -> Vec<(PathBuf, Content<'static>)> {
    names.iter().map(|name| (folder.join(name), text.to_owned().into())).collect()
}

fn write(folder: &Path, names: &[&str], text: &str) -> Result<()> {
    save(&files(folder, names, text), &[], &|| Ok(()))
}

/// As `name=text`.
fn listing(folder: &Path) -> Vec<String> {
    let entry = |it: fs::DirEntry| {
        format!("{}={}", it.file_name().display(), fs::read_to_string(it.path()).unwrap_or_default())
    };
    let mut entries = Vec::from_iter(fs::read_dir(folder).unwrap().flatten().map(entry));
    entries.sort();
    entries
}

#[test]
fn creates_folders_replaces_contents_and_leaves_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path(), &["a/b/out"], "old").unwrap();
    write(folder.path(), &["a/b/out"], "new").unwrap();
    assert_eq!([listing(folder.path()), listing(&folder.path().join("a/b"))], [["a="], ["out=new"]]);
}

#[test]
fn a_set_is_all_old_or_all_new_wherever_it_is_cancelled() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    write(folder, &["a", "b", "stale"], "old").unwrap();
    let cancelled_after = |looks: u32| {
        let left = Cell::new(looks);
        let proceed = || left.get().checked_sub(1).map(|it| left.set(it)).ok_or_else(|| Error::new("cancelled"));
        save(&files(folder, &["a", "b", "more/c"], "new"), &[folder.join("stale")], &proceed).is_err()
    };
    let tries = (0..).take_while(|&looks| cancelled_after(looks));
    assert!(tries.inspect(|_| assert_eq!(listing(folder), ["a=old", "b=old", "stale=old"])).count() >= 3);
    assert_eq!(listing(folder), ["a=new", "b=new", "more="]);
}

#[test]
fn a_file_that_cannot_take_its_place_is_named_and_brings_the_others_back() {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path(), &["a", "b/kept", "c"], "old").unwrap();
    let error = write(folder.path(), &["a", "b", "c"], "new").unwrap_err();
    assert!(error.message().contains("b: is a directory"), "{error}");
    assert_eq!(listing(folder.path()), ["a=old", "b=", "c=old"]);
}

#[cfg(unix)]
#[test]
fn permissions_are_those_of_the_old_file_or_of_any_new_one() {
    use std::os::unix::fs::PermissionsExt;
    let folder = tempfile::tempdir().unwrap();
    let mode = |name| fs::metadata(folder.path().join(name)).unwrap().permissions().mode() & 0o777;
    ["plain", "private"].iter().for_each(|name| fs::write(folder.path().join(name), "").unwrap());
    fs::set_permissions(folder.path().join("private"), fs::Permissions::from_mode(0o600)).unwrap();
    write(folder.path(), &["new", "private"], "").unwrap();
    assert_eq!([mode("new"), mode("private")], [mode("plain"), 0o600]);
}

#[cfg(unix)]
#[test]
fn links_stay_links() {
    let folder = tempfile::tempdir().unwrap();
    for [link, target] in [["link", "middle"], ["middle", "target"]] {
        std::os::unix::fs::symlink(target, folder.path().join(link)).unwrap();
    }
    for text in ["old", "new"] {
        write(folder.path(), &["link", "other"], text).unwrap();
        assert_eq!(fs::read_to_string(folder.path().join("target")).unwrap(), text);
    }
    assert!(folder.path().join("link").is_symlink() && folder.path().join("middle").is_symlink());
}
