#![allow(clippy::unwrap_used)]

use std::fs;

use collsim_report::write_atomically;

#[test]
fn creates_folders_replaces_contents_and_leaves_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a/b/out.csv");
    write_atomically(&path, "old").unwrap();
    write_atomically(&path, "new").unwrap();
    assert_eq!(fs::read_to_string(&path).unwrap(), "new");
    assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), 1);
}

#[test]
fn permissions_are_those_of_any_new_file() {
    let folder = tempfile::tempdir().unwrap();
    let [plain, atomic] = ["plain", "atomic"].map(|name| folder.path().join(name));
    fs::write(&plain, "").unwrap();
    write_atomically(&atomic, "").unwrap();
    assert_eq!(fs::metadata(atomic).unwrap().permissions(), fs::metadata(plain).unwrap().permissions());
}

#[test]
fn an_error_names_the_target() {
    let folder = tempfile::tempdir().unwrap();
    let error = write_atomically(folder.path(), "").unwrap_err();
    assert!(error.message().starts_with(&format!("cannot write {}: ", folder.path().display())));
}

#[cfg(unix)]
#[test]
fn a_link_stays_a_link() {
    let folder = tempfile::tempdir().unwrap();
    let [link, target] = ["link", "target"].map(|name| folder.path().join(name));
    std::os::unix::fs::symlink(&target, &link).unwrap();
    write_atomically(&link, "through").unwrap();
    assert!(link.is_symlink());
    assert_eq!(fs::read_to_string(target).unwrap(), "through");
}
