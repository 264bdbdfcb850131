//! What `mrjoin` chooses when no flag does: the key, the header and the output's format.

use crate::support::cases::{STATIONS, case};
use crate::support::routes::lines;

#[test]
fn the_key_is_a_first_column_that_both_sides_name() {
    case("movieId,title / 1,Up / 2,Heat", "userId,movieId,stars / 1,2,4 / 2,1,3")
        .gives("movieId,title,userId,stars / 2,Heat,1,4 / 1,Up,2,3")
        .notes(&["(S: ", "(R: ", "key `movieId`"]);
    case("user,MOVIE ID / 1,2 / 2,1", "movie id,title / 1,Up / 2,Heat")
        .gives("MOVIE ID,user,title / 2,1,Heat / 1,2,Up");
    case(STATIONS, "station,t / 2,5").gives("id,name,t / 2,Rome,5");
}

#[test]
fn a_row_index_is_never_the_key() {
    case(",id,name / 0,1,Oslo / 1,2,Rome", ",id,temp / 0,2,15 / 1,1,3")
        .gives("id,station_1,name,record_1,temp / 2,1,Rome,0,15 / 1,0,Oslo,1,3");
    case(STATIONS, ",station,t / 0,2,15 / 1,1,3")
        .stops(&["only numbers the rows", "--record-key"])
        .with("--record-key=station")
        .gives("id,name,record_1,t / 2,Rome,0,15 / 1,Oslo,1,3");
}

#[test]
fn two_likely_keys_stop_the_join() {
    case("user,movie / 1,2", "movie,user,t / 2,1,5")
        .stops(&["user, movie", "--key"])
        .with("--key=user,movie")
        .gives("user,movie,t / 1,2,5");
    case("a,day / 1,2", "b,day / 1,2").stops(&["both have day", "--key"]);
}

#[test]
fn a_header_of_words_is_known_by_its_shape_or_by_the_other_side() {
    let sorted = case("sample,path / A1,x", "sample,group / A1,y");
    sorted.sandbox.run("mrjoin join S R --sorted").prints("sample,path,group\nA1,x,y\n");
    case("Fruit,Taste / Apple,Sweet", "Shop,Fruit,n / Aldi,Apple,5")
        .gives("Fruit,Taste,Shop,n / Apple,Sweet,Aldi,5");
    case("Country,2019,2020 / NO,5.3,5.4", "iso,pop / NO,5")
        .with("--how=left")
        .gives("Country,2019,2020,pop / NO,5.3,5.4,5");
    case("EWR,Newark / JFK,Queens", "EWR,rain / JFK,sun").gives("EWR,Newark,rain / JFK,Queens,sun");
}

#[test]
fn a_first_row_that_could_be_either_stops_a_join_that_it_would_change() {
    case("Fruit,Taste / Apple,Sweet", "Apple,5")
        .gives("Apple,Sweet,5")
        .with("--how=left")
        .remedy("--station-header", "Fruit,Taste,record_2 / Apple,Sweet,5")
        .remedy("--station-no-header", "Fruit,Taste, / Apple,Sweet,5");
    case("Oslo,Norway / Rome,Italy", "Oslo,5")
        .with("--how=left")
        .gives("Oslo,Norway,5 / Rome,Italy,");
    case("Ann,Oslo / Bo,Rome", "Ann,Tea / Bo,Milk")
        .gives("Ann,Oslo,Tea / Bo,Rome,Milk")
        .with("--format=text")
        .remedy("--no-header", "Ann\tOslo\tAnn,Tea / Bo\tRome\tBo,Milk");
}

#[test]
fn a_seeming_header_is_not_lost_when_its_key_comes_late() {
    let others = lines(150_000, |n| format!("X{n},{n}"));
    case("ZRH,unknown / AMS,1 / BER,2", format!("{others}ZRH,7"))
        .remedy("--station-no-header", "ZRH,unknown,7");
    case("Zurich,unknown / Amsterdam,1 / Berlin,2", format!("{others}Zurich,7"))
        .remedy("--station-no-header --station-skip 0", "Zurich,unknown,7");
}

#[test]
fn a_key_is_not_dropped_as_a_repeated_header() {
    case("id / US / ID / FR", "id,n / ID,2").with("--key=id").gives("id,n / ID,2");
}

#[test]
fn a_row_of_units_is_not_a_row() {
    case(STATIONS, "id,t / code,celsius / 1,5 / 2,6")
        .gives("id,name,t / 1,Oslo,5 / 2,Rome,6")
        .with("--how=right")
        .remedy("--record-skip 2 --record-names 'id,t'", "id,name,t / 1,Oslo,5 / 2,Rome,6");
    case(STATIONS, "Place,Weather / id,t / 1,5 / 2,6")
        .with("--how=right")
        .gives("id,name,t / 1,Oslo,5 / 2,Rome,6");
}

#[test]
fn names_may_be_given() {
    case("1,Oslo", "5,1")
        .with("--left-names=id,name --right-names=t,id")
        .gives("id,name,t / 1,Oslo,5");
}

#[test]
fn an_empty_input_has_no_column_to_join_on() {
    let empty =
        case(STATIONS, "").with("--key=id --how=left").stops(&["R: there is no column `id`"]);
    let (sandbox, rows) = (empty.sandbox, "id,name\n1,Oslo\n2,Rome\n");
    sandbox.run("false | mrjoin join S - --key id --how left").fails_naming(&["no column `id`"]);
    sandbox.write("done/part-00000", "").write("done/_SUCCESS", "");
    sandbox.run("mrjoin join S done --key id --how left").prints(rows);
    sandbox.write("R", "id\n").run("mrjoin join S R --key id --how left").prints(rows);
}

#[test]
fn the_format_follows_the_outputs_name_and_then_the_inputs() {
    let sandbox = case(STATIONS, "1,5").sandbox;
    for (flags, expected) in [
        ("-o out.csv", "id,name,record_2\n1,Oslo,5\n"),
        ("-o out.TSV", "id\tname\trecord_2\n1\tOslo\t5\n"),
        ("-o out.jsonl.gz", "{\"id\":\"1\",\"name\":\"Oslo\",\"record_2\":\"5\"}\n"),
        ("-o out.dat", "id,name,record_2\n1,Oslo,5\n"),
        ("-o out.csv --format text", "1\tOslo\t1,5\n"),
        ("-o out --value-separator ,", "1\tOslo,1,5\n"),
        ("-o out --no-header", "1\tOslo\t1,5\n"),
        ("-o out.csv --no-header", "1,Oslo,5\n"),
    ] {
        sandbox
            .run(&format!("rm -f out*; mrjoin join S R {flags} && gzip -dcf out*"))
            .prints(expected);
    }
    sandbox.run("mrjoin join S R -o out.orc").fails_naming(&["cannot write .orc"]);
}
