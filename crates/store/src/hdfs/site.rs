//! The site's `*-site.xml` files, with what the native client's parser leaves out: included files
//! and `final` marks.

use std::fs;
use std::path::{Path, PathBuf};

use mrjoin_rows::{Context, Result, ensure};
use roxmltree::{Document, Node, ParsingOptions};

const FILES: [&str; 4] = ["core-site.xml", "hdfs-site.xml", "yarn-site.xml", "mapred-site.xml"];
/// Files that include one another must end in an error.
const MAX_NESTING: usize = 16;

#[derive(Debug, PartialEq)]
pub struct Property {
    pub name: String,
    pub value: String,
    /// Whether it overrules later files, and on the nodes a job's own value too.
    pub is_final: bool,
}

/// The properties in the order that Hadoop reads them.
pub(crate) fn read(directory: &Path) -> Result<Vec<Property>> {
    let mut properties = Vec::new();
    for file in FILES.map(|name| directory.join(name)).iter().filter(|file| file.exists()) {
        read_file(file, 0, &mut properties)?;
    }
    Ok(properties)
}

fn read_file(path: &Path, depth: usize, properties: &mut Vec<Property>) -> Result<()> {
    ensure!(depth < MAX_NESTING, "{path:?} includes itself");
    let text = fs::read_to_string(path).with_context(|| format!("cannot read {path:?}"))?;
    // The parser only borrows an entity's text. Leaking it is harmless, as this runs only once.
    let entity = |_: Option<&str>, uri: &str| {
        Ok(fs::read_to_string(beside(path, uri)).ok().map(|text| &*text.leak()))
    };
    let options =
        ParsingOptions { allow_dtd: true, entity_resolver: Some(&entity), ..Default::default() };
    let document = Document::parse_with_options(&text, options)
        .with_context(|| format!("cannot parse {path:?}"))?;
    read_children(document.root(), path, depth, properties)
}

fn read_children(
    parent: Node,
    path: &Path,
    depth: usize,
    properties: &mut Vec<Property>,
) -> Result<()> {
    for node in parent.children() {
        let file = node.attribute("href").map(|uri| beside(path, uri));
        match (node.tag_name().name(), file.filter(|file| file.exists())) {
            ("include", Some(file)) => read_file(&file, depth + 1, properties)?,
            ("property", _) => properties.extend(property(node)),
            // This reaches the fallback of an include whose file is missing.
            _ => read_children(node, path, depth, properties)?,
        }
    }
    Ok(())
}

fn beside(file: &Path, uri: &str) -> PathBuf {
    file.parent().unwrap_or(file).join(uri.strip_prefix("file:").unwrap_or(uri))
}

fn property(node: Node) -> Option<Property> {
    let field = |name: &str| {
        let child = node.children().find(|child| child.has_tag_name(name));
        child.and_then(|child| child.text()).or(node.attribute(name))
    };
    Some(Property {
        name: field("name")?.trim().to_owned(),
        value: field("value")?.to_owned(),
        is_final: field("final") == Some("true"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn included_files_entities_and_final_marks_are_read() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name, text| fs::write(folder.path().join(name), text).unwrap();
        write(
            "core-site.xml",
            r#"<!DOCTYPE configuration [<!ENTITY more SYSTEM "entity.xml">]>
            <configuration xmlns:xi="http://www.w3.org/2001/XInclude">
              <xi:include href="mounts.xml">
                <xi:fallback><property name="unused" value="0"/></xi:fallback>
              </xi:include>
              <xi:include href="missing.xml"><xi:fallback>&more;</xi:fallback></xi:include>
            </configuration>"#,
        );
        write("mounts.xml", r#"<configuration><property name="a" value="1"/></configuration>"#);
        write(
            "entity.xml",
            "<property><name> b </name><value>2</value><final>true</final></property>",
        );
        let expected = [("a", "1", false), ("b", "2", true)].map(|(name, value, is_final)| {
            Property { name: name.into(), value: value.into(), is_final }
        });
        assert_eq!(read(folder.path()).unwrap(), expected);
    }
}
