import pytest

from tests.support.files import write_file
from tests.support.images import write_noise_images
from wsseg_tf.core.errors import DatasetError, ParameterError, UserError
from wsseg_tf.datasets.classes import collect_classes, compute_tag_indices
from wsseg_tf.formats.data_source import DataSource

TABLE = "image,tags\na.jpg,cat dog\nb.jpg,dog\n007.jpg,\n"


@pytest.fixture
def read_tags(tmp_path):
    """A function that writes a table, and returns each image's classes by name."""
    write_noise_images(tmp_path / "images", "a.jpg", "b.jpg", "007.jpg")

    def write_and_read(content, **options):
        write_file(tmp_path / "tags.csv", content)
        dataset = DataSource(tmp_path, **options).read()
        assert not dataset.errors
        classes = collect_classes(dataset.images)
        tag_indices = compute_tag_indices(dataset.images, classes)
        return {
            image.name: [classes[tag] for tag in tags]
            for image, tags in zip(dataset.images, tag_indices, strict=True)
        }

    return write_and_read


@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        TABLE.replace("\n", "\r\n").encode("utf-8-sig"),
        TABLE.replace(",", "\t").encode("utf-16"),
        TABLE.replace(",", ";"),
        TABLE.replace("cat dog", '"cat, dog"'),
        TABLE.replace("cat dog", "cat,dog"),
        TABLE.replace("cat dog", "cat|Dog "),
        TABLE.replace("cat dog", "\"['cat', 'dog']\""),
        TABLE.replace(".jpg", "").replace("007", "7"),
        TABLE.replace("a.jpg", "A.JPG"),
        TABLE.replace("007.jpg,", "007.jpg,background"),
        "My images,\n,\n" + TABLE.replace("image,tags", "Image,Tags") + "\n,\n",
        "label,file name\ncat,a.jpg\ndog,a.jpg\ndog,b.jpg\n,007.jpg\n",
        "image,dog,cat\na.jpg,1,1\nb.jpg,TRUE,0\n007.jpg,0,\n",
        "id,image,tag1,tag2\n1,a.jpg,cat,dog\n2,b.jpg,dog,\n3,007.jpg,,\n",
        "image,dog,cat\na.jpg,1E+00,1.000\nb.jpg,✓,0.00E+00\n007.jpg,-1,FALSCH\n",
        "image;dog;cat\na.jpg;1,0;1\nb.jpg;1;0,0\n007.jpg;0;0\n",
        'image,dog,Seen by,cat,width\na.jpg,1,"Ann, Bo",1,500\nb.jpg,1,,0,375\n007.jpg,0,Cy,0,9\n',
        "Unnamed: 0,image,dog,cat\n0,a.jpg,1,1\n1,b.jpg,1,0\n2,007.jpg,0,0\n",
        "image,animals,notes\na.jpg,cat dog,blurred\nb.jpg,dog,\n007.jpg,,\n",
        "ImageID,LabelName,Confidence\na,cat,1\na,dog,1\nb,dog,1\nb,cat,0\n007,cat,0\n",
        "image,tag\na.jpg,cat dog\na.jpg,cat\nb.jpg,dog\n007.jpg,\n",
        TABLE.replace("007.jpg,", "007.jpg,NA"),
        TABLE.replace("cat dog", "cat\u3001dog"),
        TABLE.replace("cat dog", '"cat\ndog"'),
        "\"Ann's images\n" + TABLE,
        "Photos, spring\n" + TABLE.replace(",", ";"),
        TABLE.replace("image,tags", "Datei,Schlagwörter"),
        TABLE.replace("image,tags", "scan,what").replace(".jpg", ""),
        TABLE.replace("image,tags", ",tags"),
        TABLE.replace("image,tags\n", ""),
        TABLE.replace("007.jpg,", "007.jpg,No Finding"),
        TABLE.replace("cat dog", "['cat' 'dog']"),
        TABLE.replace("cat dog", "['cat', 'dog']"),
        TABLE.replace("cat dog", '"c(""cat"", ""dog"")"'),
        TABLE.replace("cat dog", '"{cat,dog}"'),
        TABLE.replace("cat dog", '"{""choices"": [""cat"", ""dog""]}"'),
        TABLE.replace("cat dog", "\"[{'x': 1, 'rectanglelabels': ['cat']}, {'label': 'dog'}]\""),
        "TRAIN,a.jpg,cat,dog\nTEST,b.jpg,dog\nTRAIN,007.jpg\n",
        "a cat dog\nb dog\n007\n",
        "id,Bild,Klassen\n7,a.jpg,cat dog\n8,b.jpg,dog\n9,007.jpg,\n",
        "Image Index,Finding Labels,Follow-up #\na.jpg,cat|dog,0\nb.jpg,dog,1\n007.jpg,,0\n",
        "image,cat,dog,is_valid,fold,reviewed\na,1,1,True,0,1\nb,0,1,False,1,1\n007,0,0,False,1,0\n",
        "image,cat,dog,train,test\na,1,1,1,0\nb,0,1,0,1\n007,0,0,1,0\n",
        "image,label,class_name\na,0,cat\na,1,dog\nb,1,dog\n007,,\n",
        "image,category_id,species\na,0,cat\na,1,dog\nb,1,dog\n007,,\n",
        "image,label,rle\na,cat,1 2\na,dog,3 4\nb,cat,\nb,dog,5 6\n007,cat,-1\n007,dog,NaN\n",
        "Image_Label,EncodedPixels\na.jpg_cat,1 2\na.jpg_dog,3 4\nb.jpg_dog,5 6\n007.jpg_cat,\n",
        "image,label,score\na,cat,0.9\na,dog,1\nb,dog,70%\nb,cat,0.0\n007,cat,0\n",
        "image,label,seen\na,cat,1\na,dog,1\nb,cat,0\nb,dog,1\n007,cat,0\n007,dog,0\n",
        "image,label,count\na,cat,3\na,dog,1\nb,dog,60\n007,cat,0\n",
        "image,label,value\na,cat,yes\na,dog,yes\nb,dog,yes\nb,cat,no\n007,cat,no\n",
    ],
)
def test_every_table_layout_gives_the_same_tags(read_tags, content):
    assert read_tags(content) == {"a.jpg": ["cat", "dog"], "b.jpg": ["dog"], "007.jpg": []}


def test_spaces_do_not_split_tags_that_punctuation_separates(read_tags):
    assert read_tags("image,tags\na.jpg,traffic light;car\n") == {"a.jpg": ["car", "traffic light"]}


def test_spaces_do_not_split_tags_in_a_table_with_one_tag_per_row(read_tags):
    table = "image,tag\na.jpg,hot dog\na.jpg,traffic light\nb.jpg,dog\n"
    assert read_tags(table) == {"a.jpg": ["hot dog", "traffic light"], "b.jpg": ["dog"]}


def test_tag_may_equal_a_header_name(read_tags):
    assert read_tags("image;tags\na.jpg;sofa,picture\n") == {"a.jpg": ["picture", "sofa"]}


def test_metadata_column_beside_a_single_class_is_reported_as_unused(read_tags, tmp_path):
    table = "image,crack,Notes\na.jpg,1,deep\nb.jpg,0,\n007.jpg,0,no\n"
    assert read_tags(table) == {"a.jpg": ["crack"], "b.jpg": [], "007.jpg": []}
    assert DataSource(tmp_path).read().notes == ("These columns of tags.csv are not used: Notes.",)


def test_words_that_only_occur_together_require_tag_separator(read_tags):
    table = "image,tags\na.jpg,traffic light\nb.jpg,car\n"
    with pytest.raises(DatasetError, match="`tag_separator='comma'`"):
        read_tags(table)
    assert read_tags(table, tag_separator="comma")["a.jpg"] == ["traffic light"]
    assert read_tags(table, tag_separator="space")["a.jpg"] == ["light", "traffic"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("image,tags\n", "header but no rows"),
        ("a.jpg,cat\n", "no header"),
        ("image,cat,dog\na.jpg,1,maybe\nb.jpg,0,1\n", "line 2: 'maybe' under 'dog'"),
        ("image,cat,dog,owl\na.jpg,1,0,1\nb.jpg,0,1,?\n", r"line 3: '\?' under 'owl'"),
        ("image,cat,dog,owl\n" + "".join(f"a,1,0,{cell}\n" for cell in "00234"), "'2' under 'owl'"),
        ("image,animals,indoor\na.jpg,cat,1\n", "'animals', 'indoor'.*`tag_column='animals'`"),
        ('image,tags\na.jpg,"cat\nb.jpg,dog\n', "line 2 opens a quote"),
        ("image,cat,dog\na.jpg,1,0,1\n", "line 2 has more cells"),
        (b"image,tags\na.jpg,\x81\x8d\n", "UTF-8"),
        ("image,labels\na.jpg,1 0 1\nb.jpg,0 1 0\n", "'labels' are multi-hot vectors"),
        ('image,labels\na.jpg,"[1, 0]"\nb.jpg,"[0, 1]"\n', "'labels' are multi-hot vectors"),
        ("a.jpg,1,0\nb.jpg,0,1\n", "no header"),
        ("a.jpg,1,2,8,9,cat\nb.jpg,,,,,\n", "no header"),
        ("image,photographer\na.jpg,Ann\n", "No column.*holds tags"),
    ],
)
def test_invalid_table_is_rejected(read_tags, content, message):
    with pytest.raises(UserError, match=message):
        read_tags(content)


def test_names_may_have_directories_spaces_and_accents(read_tags, tmp_path):
    write_noise_images(tmp_path, "día 1/x.y.png", "day 2/x.y.png")
    table = "image,tags\ndi\u0301a 1\\x.y.png,cat\nday 2/x.y,dog\n"
    assert read_tags(table) == {"día 1/x.y.png": ["cat"], "day 2/x.y.png": ["dog"]}


def test_absolute_paths_from_another_machine_match_by_suffix(tmp_path):
    write_noise_images(tmp_path, "a.jpg", "day/a.jpg", "val/b.jpg")
    rows = [r"C:\Users\me\day\a.jpg,cat", "/home/me/a.jpg,dog", "/home/me/train/b.jpg,owl"]
    write_file(tmp_path / "tags.csv", "\n".join(["image,tags", *rows]))
    dataset = DataSource(tmp_path).read()
    tags = {image.name: image.tags for image in dataset.images}
    assert tags == {"day/a.jpg": ("cat",), "a.jpg": ("dog",)}
    assert "train/b.jpg: no such image" in dataset.errors[0]


def test_missing_and_ambiguous_names_are_all_listed(tmp_path):
    write_noise_images(tmp_path, "one/a.jpg", "two/a.jpg", "b.jpg")
    write_file(tmp_path / "tags.csv", "image,tags\na.jpg,cat\nb.jpg,dog\nc.jpg,dog\n")
    dataset = DataSource(tmp_path).read()
    ambiguous, missing = dataset.errors
    assert "line 2: a.jpg: could be one/a.jpg or two/a.jpg" in ambiguous
    assert "line 4: c.jpg: no such image" in missing
    assert dataset.notes == ("2 of the images have no row in the table, and are not used.",)


@pytest.mark.parametrize(("image_root", "expected"), [(".", "images/a.jpg"), ("images", "a.jpg")])
def test_image_name_never_contains_a_parent_reference(tmp_path, image_root, expected):
    write_noise_images(tmp_path, "images/a.jpg")
    table = write_file(tmp_path / "tables" / "tags.csv", "image,tags\n../images/a.jpg,cat\n")
    dataset = DataSource(table, image_root=tmp_path / image_root).read()
    assert [image.name for image in dataset.images] == [expected]


def test_unknown_tag_separator_is_rejected(read_tags):
    with pytest.raises(ParameterError, match="Did you mean 'comma'"):
        read_tags(TABLE, tag_separator="coma")
