//! Files that are easy to misread.

use crate::support::Sandbox;
use crate::support::cases::{STATIONS, case};
use crate::support::routes::{self, lines};

const BOTH: &str = "id,name,t / 1,Oslo,5 / 2,Rome,6";

/// Rows enough to push what follows out of any sample.
fn filler(row: &str) -> String {
    format!("{row}\n").repeat(1_100_000 / row.len())
}

#[test]
fn a_row_must_fit_its_header_in_every_format() {
    for format in ["text", "csv", "jsonl"] {
        case(STATIONS, "amt,id / 1,2,1 / 3,2")
            .with(&format!("--key=id --format={format}"))
            .stops(&["line 2", "wider than its header"]);
    }
    let sandbox = Sandbox::with_sides("id,n\n1,a\n", "amt,id\n1,2,1\n3,2\n");
    sandbox.each_fails(&routes::unsettled("--key=id"), &["line 2", "wider than its header"]);
    case("1,a", "1,x,y / 1,x,y / 1,x,y,z")
        .with("--record-columns=3 --format=text")
        .stops(&["line 3"]);
}

#[test]
fn row_names_without_a_heading_are_not_joined_as_the_key() {
    case("id\tscore / 1\t2\t50 / 2\t1\t60", "id,t / 1,5 / 2,6")
        .with("--key=id --format=text")
        .stops(&["--header", "--names"])
        .with("--station-header --station-names=row,id,score")
        .gives("2\t1\t50\t2,6 / 1\t2\t60\t1,5");
}

#[test]
fn the_files_of_a_side_line_up_by_name() {
    let sandbox = case(STATIONS, "").sandbox;
    sandbox.write("parts/a", "id,t\n1,9\n").write("parts/b", "T,id\n\"1,5\",2\nT,id\n");
    let ways = ["", "--strategy merge", "--runner sort", "--runner sort --strategy reduce"];
    let joins = ways.map(|way| format!("mrjoin join S parts --key id {way} | sort -u"));
    sandbox.each_gives(&joins, "id,name,t\n1,Oslo,9\n2,Rome,\"1,5\"");
    sandbox.write("parts/b", "t,id\n1,2,3\n");
    sandbox.run("mrjoin join S parts").fails_naming(&["parts/b, line 2"]);
}

#[test]
fn backslash_escapes_are_read_where_the_sample_shows_them() {
    case(STATIONS, r#"id,text / 1,"say \"hi\"" / 2,C:\dir"#)
        .gives(r#"id,name,text / 1,Oslo,"say ""hi""" / 2,Rome,C:\dir"#)
        .notes(&["backslash escapes"]);
    case(STATIONS, r#"text,id / "{\"a\":1,\"b\":2}",1 / plain,2"#)
        .with("--key=id")
        .gives(r#"id,name,text / 1,Oslo,"{""a"":1,""b"":2}" / 2,Rome,plain"#);
    case("k,n / a\\,b,1 / c,2", "k\tt / a,b\tx\\\ny\\tz").gives("k,n,t / \"a,b\",1,\"x\ny\tz\"");
    case(STATIONS, "id\tdir / 1\tC:\\temp\\new").gives("id,name,dir / 1,Oslo,C:\\temp\\new");
    let sandbox = Sandbox::with_sides("\"a\\\"\",1\n", "\"a\\\"\",\"\\\\\"\n");
    sandbox.each_gives(&routes::all("'--escape=\\' --format=csv"), "\"a\"\"\",1,\\");
}

#[test]
fn backslashes_and_quotes_that_could_be_data_stop_the_join() {
    case("1,a", r#"1,"x\\y, z""#)
        .remedy("--record-escape none", r#"1,a,"x\\y, z""#)
        .remedy(r"--record-escape '\'", r#"1,a,"x\y, z""#);
    case("1,a / 2,b", "1\t\"36 inch / 2\t5\"")
        .remedy("--record-no-quotes", "1,a,\"\"\"36 inch\" / 2,b,\"5\"\"\"")
        .remedy("--record-quotes", "1,a,\"36 inch\n2\t5\"");
}

#[test]
fn a_row_beyond_the_sample_can_prove_the_dialect_wrong() {
    let (tabs, commas) = (filler("9\tsome plain words"), filler("9,some plain words"));
    case("1,a", format!("{tabs}1\tC:\\\\dir"))
        .remedy("--escape none", "1,a,C:\\\\dir")
        .remedy(r"--escape '\'", "1,a,C:\\dir");
    case("1,a", format!("{tabs}1\t\"5\"\"\"")).remedy("--quotes", "1,a,\"5\"\"\"");
    case("1,a", format!("{commas}1,\"a \\\"b\\\" c\""))
        .remedy(r"--escape '\'", "1,a,\"a \"\"b\"\" c\"");
    case("1,a", format!("9\ta\\nb / {tabs}1\tC:\\x")).remedy("--escape none", "1,a,C:\\x");
    case("#1,a", format!("# notes / {commas}#1,b")).remedy("--comment none", "#1,a,b");
}

#[test]
fn text_after_a_closing_quote_is_never_accepted() {
    for format in ["text", "csv"] {
        case(STATIONS, r#"id,addr / 1,"3 West "A" Street""#)
            .with(&format!("--format={format}"))
            .stops(&["line 2", "text after its closing quote"]);
    }
    case("1,a", r#"1,"Low" by Bowie"#).remedy("--no-quotes", r#"1,a,"""Low"" by Bowie""#);
    Sandbox::with_sides("1,a\n", "1,\"x\"y\n")
        .each_fails(&routes::unsettled(""), &["closing quote"]);
    case("1,a", "1,\"x\" ,y").gives("1,a,x,y");
}

#[test]
fn quotes_between_tabs_are_special_only_where_they_are_used_so() {
    case(STATIONS, "id\tnote\tn / 1\t\"one / two\"\t5 / 2\tok\t6")
        .gives("id,name,note,n / 1,Oslo,\"one / two\",5 / 2,Rome,ok,6");
    case(STATIONS, "id\tnote / 1\t\"36 inch / 2\t5\"x")
        .gives("id,name,note / 1,Oslo,\"\"\"36 inch\" / 2,Rome,\"5\"\"x\"");
    case(STATIONS, "\"id\"|\"t\" / \"1\"|\"5\" / \"2\"|\"6\"").gives(BOTH);
}

#[test]
fn spaces_may_follow_the_delimiter() {
    let case = case(STATIONS, r#"addr, id / "Main St, Oslo", "1""#).with("--key=id");
    let rows = "id,name,addr\n1,Oslo,\"Main St, Oslo\"";
    case.sandbox.each_gives(&routes::unsettled("--key=id --format=csv"), rows);
    case.gives(rows);
    self::case(STATIONS, "id, t / 1, 5 / 2, 6").gives(BOTH);
    self::case(STATIONS, "id,t / 1, 5").gives("id,name,t / 1,Oslo, 5");
}

#[test]
fn a_carriage_return_is_data_in_a_file_of_line_feeds() {
    let sandbox = Sandbox::with_sides("1,Oslo\n2,Shang\rhai\n3,Rome\n", "2,6\n");
    sandbox.each_gives(&routes::unsettled("--format=csv"), "2,\"Shang\rhai\",6");
    case("1,Oslo / 2,Shang\rhai / 3,Rome", "2,6").gives("2,\"Shang\rhai\",6");
    case(STATIONS, "id,t\r\r / 1,5\r\r / 2,6\r\r").gives(BOTH);
    case(STATIONS, "id,t / 1,5\r2,6").gives(BOTH);
}

#[test]
fn empty_columns_beside_the_table_are_nothing() {
    for records in
        ["id,t, / 1,5 / 2,6", "id,t,, / 1,5,, / 2,6,,", "id,t / 1,5,\" / \" / 2,6,\" / \""]
    {
        case(STATIONS, records).gives(BOTH);
    }
}

#[test]
fn rows_that_all_lack_the_same_cells_are_padded() {
    case(STATIONS, "id,t,note,flag / 1,5 / 2,6")
        .gives("id,name,t,note,flag / 1,Oslo,5,, / 2,Rome,6,,")
        .notes(&["short rows padded"])
        .with("--record-columns=flag,t")
        .gives("id,name,flag,t / 1,Oslo,,5 / 2,Rome,,6");
    let rows = "id,name,t,note\n1,Oslo,5,\n2,Rome,6,ok";
    let uneven = case(STATIONS, "id,t,note / 1,5 / 2,6,ok").remedy("--pad-rows", rows);
    uneven.sandbox.each_gives(&routes::unsettled("--key=id --pad-rows --format=csv"), rows);
}

#[test]
fn comments_are_skipped_anywhere() {
    case(STATIONS, "id,t / 1,5 / # checked / 2,6")
        .with("--how=right")
        .remedy("--comment '#'", BOTH);
    case("1,a", "1,5 / # checked / 1,6").with("--how=right --format=text").stops(&["--comment"]);
    let notes = lines(5000, |n| format!("# note {n},\"of, many"));
    case(STATIONS, format!("{notes}id,t / 1,5 / # checked / 2,6")).with("--how=right").gives(BOTH);
    case(STATIONS, "// a / t,id / 5,1 / //,2 / 6,2").with("--comment=//").gives(BOTH);
    case("#fff,1 / #000,2 / red,3", "#000,5").gives("#000,2,5");
    case(STATIONS, "#,id / 7,1").gives("id,name,# / 1,Oslo,7");
}

#[test]
fn a_last_comment_that_names_the_columns_is_the_header() {
    let meta = lines(195, |n| format!("##INFO=<ID=F{n},Number=1,Description=\"a, b\">"));
    case("chr1,a", format!("{meta}#CHROM\tPOS\tREF / chr1\t100\tA / chr2\t200\tC"))
        .gives("CHROM,station_2,POS,REF / chr1,a,100,A")
        .with("--record-key=CHROM")
        .gives("CHROM,station_2,POS,REF / chr1,a,100,A");
    case(STATIONS, "# t,id / 5,1 / 6,2").gives(BOTH);
}

#[test]
fn a_trailer_does_not_hide_the_delimiter() {
    case("c1\t100", "c1\tx\tgene / ##FASTA / >c1 / ACGT")
        .with("--format=text")
        .stops(&["`##FASTA`"]);
}

#[test]
fn two_tables_in_one_file_stop_the_join() {
    let first = "Report\nid,a,b,c\n".to_owned() + &lines(35, |n| format!("{n},1,2,3"));
    let second =
        "\nid,p,q,r,s,t,u,v,w\n".to_owned() + &lines(60, |n| format!("{n},1,2,3,4,5,6,7,8"));
    case("id,name / 70,Oslo", format!("{first}{second}"))
        .with("--how=left")
        .stops(&["two tables", "line 39"])
        .remedy("--record-skip 38", "id,name,p,q,r,s,t,u,v,w / 70,Oslo,,,,,,,,");
    case(STATIONS, "id,t,u / 1,5,5 / 2,6,6 / ,, / year,sum,mean / 2020,1,2 / 2021,3,4")
        .stops(&["two tables"]);
}

#[test]
fn titles_above_a_header_of_words_are_no_rows() {
    case("Ann,1", "Travel,, / First quarter,, / who,place,why / Ann,Oslo,talk / Bo,Rome,fair")
        .with("--how=right")
        .gives("who,station_2,place,why / Ann,1,Oslo,talk / Bo,,Rome,fair");
}

#[test]
fn a_header_is_found_above_long_or_wide_rows() {
    let long = "x".repeat(70_000);
    case(STATIONS, format!("id,text / 1,{long}")).gives(format!("id,name,text / 1,Oslo,{long}"));
    let names: String = (0..9000).map(|n| format!(",column{n}")).collect();
    let cells = ",12345678".repeat(9000);
    case(STATIONS, format!("id{names} / 1{cells}"))
        .gives(format!("id,name{names} / 1,Oslo{cells}"));
}

#[test]
fn no_other_format_passes_as_text() {
    let mut random = fastrand::Rng::with_seed(1);
    let noise: Vec<u8> = (0..200).map(|_| random.u8(..)).collect();
    for (records, phrase) in [
        (&b"[\n  {\"id\": 1}\n]"[..], "JSON"),
        (b"<!DOCTYPE html>\n<p>Not found, sorry</p>", "HTML"),
        (b"SEQ\x06\x19org.apache.hadoop.io.Text", "SequenceFile"),
        (&noise, "binary"),
    ] {
        case(STATIONS, records).stops(&[phrase]);
    }
    let sandbox = case(STATIONS, "id,t / 1,5 / 2,6").sandbox;
    sandbox.run("tar -czf R.tar.gz R && mrjoin join S R.tar.gz").fails_naming(&["tar -xf"]);
    case("{\"a\":1}", "{\"a\":1}").with("--input-format text").gives("\"{\"\"a\"\":1}\"");
}

#[test]
fn fixed_columns_of_utf16_count_characters() {
    let text: Vec<u8> =
        "\u{feff}Zurich01\nZürich02\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    Sandbox::with_sides(text, "02,x\n")
        .run("mrjoin join S R --station-fixed n=1-6,id=7-8 --station-key id")
        .prints("id,n,record_2\n02,Zürich,x\n");
}

#[test]
fn a_byte_order_mark_overrules_the_encoding_under_every_runner() {
    let stations = format!("\u{feff}Zürich,1 / {}Málaga,2", lines(3000, |n| format!("x{n},0")));
    let case = case(stations, b"Z\xfcrich,5 / M\xe1laga,6").with("--encoding=latin1");
    let rows = "Zürich,1,5\nMálaga,2,6";
    let in_splits = ["direct", "streaming"].map(|io| {
        format!(
            "mrjoin join S R --encoding latin1 --format csv --runner sort --strategy reduce --io {io} \
             -D mapreduce.input.fileinputformat.split.maxsize=4000 -D mapreduce.job.maps=6"
        )
    });
    case.sandbox.each_gives(&in_splits, rows);
    case.gives(rows);
}

#[test]
fn a_control_byte_may_be_given_by_its_code() {
    let sandbox = Sandbox::with_sides("1\x01a\n", "1\x01x\n");
    sandbox.run(routes::PIPE).fails_naming(&[r"--delimiter '\u{1}'"]);
    for code in [r"\u{1}", r"\001", r"\x01", r"\u0001"] {
        sandbox
            .each_gives(&routes::unsettled(&format!("'--delimiter={code}' --format=csv")), "1,a,x");
    }
}
