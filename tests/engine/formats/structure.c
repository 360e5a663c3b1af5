/* What is data in a file, and what is not. Each rule is followed by its look-alikes. */
#include "tests/support/reading_cases.h"

#define TWO_BY_THREE "k text: 'a' 'b'\nn integer: 1 2\nm integer: 3 4"
#define BILLS "k,n\na,900\nb,61\nc,23\n"
#define BILLS_SHOWN "k text: 'a' 'b' 'c'\nn integer: 900 61 23"

static const Case tops[] = {
    {"Stock\n\nk,n\na,1\nb,2\n", CLEAN, "t.csv:3: this is taken as the header"},
    {"Stock, May\nk;n\na;1\nb;2\n", CLEAN, "1 title line was skipped: \"Stock, May\""},
    {"Stock, May\nOslo, Norway\nk;n\na;1,5\nb;2,5\n", "k text: 'a' 'b'\nn decimal: 1.5 2.5",
     "2 title"},
    {"Stock,\n,\nk,n\na,1\nb,2\n", CLEAN, "1 title line"},
    {"# by hand\n# in May\nk,n\na,1\nb,2\n", CLEAN, "2 title lines"},
    {"By,Ann\nOn,2024-05-01\nk,n,m\na,1,2\n", "k text: 'a'\nn integer: 1\nm integer: 2", "2 title"},
    {"Who,,Counts,\nk,j,n,m\na,b,1,2\n", "k text: 'a'\nj text: 'b'\nn integer: 1\nm integer: 2",
     "1 title"},
    {"People\nk,j,i\na,b,c\n", "k text: 'a'\nj text: 'b'\ni text: 'c'", "1 title"},
    {"Use\nk,2023,2024\na,1,2\n", "k text: 'a'\n2023 integer: 1\n2024 integer: 2", "1 title"},
    {"\"odd\nx,y\nk,n\na,1\nb,2\n", CLEAN, NULL, "skip = 2"},
    {"Stock\nk,n\na,1\n", "!t.csv:2: the row has 2 fields", NULL, "skip = 0"},
    {"a,b\n1,2,3\n4,5,6\n", "!t.csv:2: the row has 3 fields, but the table has 2 columns: 1,2,3"},
    {"name\nSmith, Jo\nDoe, Al\n", "!t.csv:2: the row has 2 fields"},
    {"# Gauge 17, weir\n# Provisional, unchecked\nk,n\na,1\nb,2\n", CLEAN, "2 title lines"},
    {"#TYPE Service\n\"k\",\"j\"\n\"a\",\"b\"\n", "k text: 'a'\nj text: 'b'", "1 title"},
    {"# by Ann, in May\nk,j\na,b\n", "k text: 'a'\nj text: 'b'", "1 title"},
    {"# Source, census, office\nk,2023,2024\na,1,2\n",
     "k text: 'a'\n2023 integer: 1\n2024 integer: 2", "1 title"},
    {"# made by numpy\n# t,v\n1,2\n3,4\n", "# t integer: 1 3\nv integer: 2 4", "1 title"},
    {"#,k\n1,a\n2,b\n", "# integer: 1 2\nk text: 'a' 'b'"},
    {"#k,n\n#17,1\nb,2\n", "#k text: '#17' 'b'\nn integer: 1 2"},
    {"#tag,by\nx,Ann\n", "#tag text: 'x'\nby text: 'Ann'"},
    {"% a,b\nk,n\n%c,3\na,1\nb,2\n", CLEAN, "1 title", "comment = %"},
    {"\"Account\";\"X1\"\n\"\"\n\"Balance:\";\"3,5\"\n\"\"\n\"k\";\"n\";\"m\"\n\"a\";\"1\";"
     "\"3\"\n\"b\";\"2\";\"4\"\n",
     TWO_BY_THREE, "2 title"},
    {"Model,X\nSerial,12\nBy,Ann\n\nt,v\n1,2\n", "t integer: 1\nv integer: 2", "3 title"},
    {"Model:,X\nSerial:,12\n\nk,n\na,1\nb,2\n", CLEAN, "2 title"},
    {"[Header]\nBy,Ann\n[Data]\nk,n,m\na,1,3\nb,2,4\n", TWO_BY_THREE, "3 title"},
    {"Stock list\n\na,1\nb,2\n", "column1 text: 'a' 'b'\ncolumn2 integer: 1 2",
     "taken as the first row"},
    {"net amount\n1,5\n2,5\n", "!t.csv:2: the row has 2 fields"},
    {"Stock list\n\n#17,1\nb,2\nc,3\n", "column1 text: '#17' 'b' 'c'\ncolumn2 integer: 1 2 3",
     "1 title"},
    {"Model,X\nRate,25\nt,v\n1,2\n3,4\n", "t integer: 1 3\nv integer: 2 4", "2 title"},
    {"TOA5,Station,CR1000,12\nk,n,m\n,kg,m\na,1,3\nb,2,4\n", TWO_BY_THREE, "1 title"},
    {"k,n,note\na,tbc\nb,2\nc,3\n", "k text: 'a' 'b' 'c'\nn integer: - 2 3\nnote text: - - -",
     "fewer", "nulls = tbc"},
    {"#t,v\n#s,kg\n1,2\n", "#t integer: 1\nv integer: 2", "remark"},
    {"# of legs,k\nfew,a\nmany,b\n", "# of legs text: 'few' 'many'\nk text: 'a' 'b'"},
    {"Bank;\n\n#Client;\nAnn;\n\n#k;#n;#m\na;1;3\n", "#k text: 'a'\n#n integer: 1\n#m integer: 3",
     "3 title"},
    {"\"Balance\";\"1,5\";\n\n\"k\";\"n\";\"m\";\n\"a\";\"1\";\"3,5\";\n\"b\";\"2\";\"4,5\";"
     "\n\n\"Old balance\";\"2,5\";\n",
     "k text: 'a' 'b'\nn integer: 1 2\nm decimal: 3.5 4.5", "1 title"},
    {"┌───┐\n│ n │\n", "!t.csv:1: this is a table drawn for a terminal"},
    {"# only\n# remarks\n", "!the file is empty"},
};

static const Case headers[] = {
    {"x,0\ny,1\n", "column1 text: 'x' 'y'\ncolumn2 integer: 0 1",
     "t.csv:1: this row is typed like"},
    {"x,0\ny,1\n", "x text: 'y'\n0 integer: 1", NULL, "header = yes"},
    {"k,n\na,1\n", "column1 text: 'k' 'a'\ncolumn2 text: 'n' '1'", NULL,
     "header = no\ntype.column2 = text"},
    {"1,2,3\n4,5,6\n", "column1 integer: 1 4\ncolumn2 integer: 2 5\ncolumn3 integer: 3 6",
     "typed like"},
    {"7,2025-01-03\n", "column1 integer: 7\ncolumn2 date: 2025-01-03", "typed like"},
    {"a;1,5;2,5\nb;3,5;4,5\n",
     "column1 text: 'a' 'b'\ncolumn2 decimal: 1.5 3.5\ncolumn3 decimal: 2.5 4.5", "typed like"},
    {"0,20\n0.5,21.5\n", "column1 decimal: 0.0 0.5\ncolumn2 decimal: 20.0 21.5", "typed like"},
    {"k,2023,2024\na,5,6\n", "k text: 'a'\n2023 integer: 5\n2024 integer: 6"},
    {"k,2021,2022,2023\na,1950,2040,2010\n",
     "k text: 'a'\n2021 integer: 1950\n2022 integer: 2040\n2023 integer: 2010"},
    {"a,2019,2020\nb,2001,2005\n",
     "column1 text: 'a' 'b'\ncolumn2 integer: 2019 2001\ncolumn3 integer: 2020 2005", "typed like"},
    {"k,2025-01-31\na,5\n", "k text: 'a'\n2025-01-31 integer: 5"},
    {"k,2023\na,5\n", "!t.csv:1: this row may be the header, or data: k, 2023\nhint: set header ="},
    {",0,1\n0,7,9\n1,8,3\n", "column1 integer: 0 1\n0 integer: 7 8\n1 integer: 9 3",
     "though it holds numbers"},
    {"0,1,2\n5,3,8\n", "!set header = yes or header = no"},
    {"k,400,410,420\na,0.5,0.6,0.2\n",
     "k text: 'a'\n400 decimal: 0.5\n410 decimal: 0.6\n420 decimal: 0.2", "holds numbers"},
    {"1,2025-01-03,late\n2,2025-01-04,5\n", "!t.csv:1: this row may be the header"},
    {"2025-01-03,closed\n2025-01-04,5\n", "!t.csv:1: this row may be the header"},
    {"X1,2025-01-03,5.5\n12,2025-01-04,6.5\n", "!t.csv:1: this row may be the header"},
    {"0,class\n7,1\n", "0 integer: 7\nclass integer: 1"},
    {"a,tbc,5\nb,3,6\n", "column1 text: 'a' 'b'\ncolumn2 integer: - 3\ncolumn3 integer: 5 6",
     "typed like", "nulls = tbc"},
    {"k,1,2,3,>3\na,7,4,9,1\n",
     "k text: 'a'\n1 integer: 7\n2 integer: 4\n3 integer: 9\n>3 integer: 1", "holds numbers"},
    {"k,1,2,unknown\na,7,4,9\n", "!t.csv:1: this row may be the header"},
    {"k,unknown\na,1\n", "k text: 'a'\nunknown integer: 1"},
    {"Ann,a@x.org\nBo,b@x.org\n", "column1 text: 'Ann' 'Bo'\ncolumn2 text: 'a@x.org' 'b@x.org'",
     "typed like"},
    {"10.0.0.1,a\n::1,b\n", "column1 text: '10.0.0.1' '::1'\ncolumn2 text: 'a' 'b'", "typed like"},
    {"k,mail@work\na,a@x.org\n", "k text: 'a'\nmail@work text: 'a@x.org'"},
    {"Widget,2000,2010\nGadget,15,20\n", "!t.csv:1: this row may be the header, or data: Widget"},
    {"Country,2000,2010\nPeru,15,20\n", "Country text: 'Peru'\n2000 integer: 15\n2010 integer: 20"},
    {"Crop,2000,2010\nRye,1.5,2.5\n", "Crop text: 'Rye'\n2000 decimal: 1.5\n2010 decimal: 2.5"},
    {"Ann,Oslo\nBo,Oslo\nCy,Oslo\n", "!t.csv:1: this row may be the header"},
    {"Home,Away\nHome,Draw\nAway,Away\nDraw,Home\nHome,Away\n",
     "!t.csv:1: this row may be the header"},
    {"ICD10,Ailment\nABC12,Flu\nDEF34,Gout\nGHI56,Mumps\n", "!t.csv:1: this row may be the header"},
    {"Party,2017,2021\nRed,15,20\n", "Party text: 'Red'\n2017 integer: 15\n2021 integer: 20"},
    {"Guest,Paid\nAnn,Paid\nBo,Unpaid\nCy,Paid\n", "!t.csv:1: this row may be the header"},
    {"Guest,Paid\nann,Paid\nbo,Unpaid\ncy,Paid\n",
     "Guest text: 'ann' 'bo' 'cy'\nPaid text: 'Paid' 'Unpaid' 'Paid'"},
    {"Who,Tea,Jam\nAnn,Tea,\nBo,,Jam\nCy,Tea,Jam\n",
     "Who text: 'Ann' 'Bo' 'Cy'\nTea text: 'Tea' - 'Tea'\nJam text: - 'Jam' 'Jam'"},
    {"Ann,Oslo\nBo,Rome\nCy,Oslo\n", "!t.csv:1: this row may be the header"},
    {"Ann,user\nBo,admin\nCy,user\nDi,user\n", "!t.csv:1: this row may be the header"},
    {"red\nblue\nred\n", "!t.csv:1: this row may be the header"},
    {"Title,Country\nJolene,Country\nCrazy,Country\n",
     "Title text: 'Jolene' 'Crazy'\nCountry text: 'Country' 'Country'"},
    {"AB-17,nut\nAB-9,bolt\nCD-204,pin\n",
     "column1 text: 'AB-17' 'AB-9' 'CD-204'\ncolumn2 text: 'nut' 'bolt' 'pin'", "typed like"},
    {"Q1,Q2\nred,tea\nblue,milk\n", "Q1 text: 'red' 'blue'\nQ2 text: 'tea' 'milk'"},
    {"NO,Norway\nFR,France\nPE,Peru\n", "!t.csv:1: this row may be the header"},
    {"CC,NATION\nFR,France\nPE,Peru\n", "CC text: 'FR' 'PE'\nNATION text: 'France' 'Peru'"},
    {"Ann,Oslo,\nBo,Oslo,1\nCy,Oslo,2\n", "!t.csv:1: this row may be the header"},
    {"k\tn\nr1\ta\t1\nr2\tb\t2\n", "column1 text: 'r1' 'r2'\n" CLEAN, "one name short"},
    {"\"k\" \"n\"\n\"x\" \"a\" 1\n\"y\" \"b\" 2\n", "column1 text: 'x' 'y'\n" CLEAN,
     "one name short"},
    {"k,n\n1,a,1\n2,b,2\n", "column1 integer: 1 2\n" CLEAN, "one name short"},
    {"k,n\na,12,50\nb,3,20\n", "!set row_names = yes"},
    {"n,k\n1,Smith, Jo\n2,Doe, Al\n", "!t.csv:2: the row has 3 fields"},
    {"k\tn\nr1\ta\t1\nr1\tb\t2\n", "!t.csv:2: the row has 3 fields"},
    {"a,b\n1,2,3\n", "column1 integer: 1\na integer: 2\nb integer: 3", NULL, "row_names = yes"},
};

static const Case subheaders[] = {
    {"t,v\ns,degC\n1,2\n", "t integer: 1\nv integer: 2", "t.csv:2: the row is taken for units"},
    {"k,n\n,[kg]\na,1\nb,2\n", CLEAN, "units"},
    {"k,n,m\nname,m/s,%\n,Avg,Smp\na,1,3\nb,2,4\n", TWO_BY_THREE, "(2 in all)"},
    {"k,n\n,-\na,1\nb,2\n", CLEAN, "t.csv:2: the row is a rule"},
    {"k,n\n-,--\na,1\nb,2\n", CLEAN, "t.csv:2: the row is a rule"},
    {",p,p,q\n,mean,max,sum\nk,,,\na,1,2,3\n",
     "k text: 'a'\np_mean integer: 1\np_max integer: 2\nq integer: 3", "(2 in all)"},
    {",p,\n,min,max\nk,,\na,1,2\n", "k text: 'a'\np_min integer: 1\np_max integer: 2",
     "(2 in all)"},
    {"k,2023,,2024,\n,Q1,Q2,Q1,Q2\na,1,2,3,4\n",
     "k text: 'a'\n2023_Q1 integer: 1\n2023_Q2 integer: 2\n2024_Q1 integer: 3\n2024_Q2 integer: 4",
     "more names"},
    {",s,s\nyear,2023,2024\nk,,\na,1,2\n", "k text: 'a'\ns_2023 integer: 1\ns_2024 integer: 2",
     "more names"},
    {"k,n\nItem,Unit price\na,1\nb,2\n", CLEAN, "t.csv:2: the row is taken for units or more"},
    {"t,v,step\nSequence,Volt,0.5\n0,1,\n1,2,\n", "!t.csv:2: this row may be part of the header"},
    {"k,n\nWho,Nights\na,1\nb,2\n", "!t.csv:2: this row may be part of the header"},
    {"k,n\nx,sick\na,1\n", "k text: 'x' 'a'\nn integer: - 1", NULL, "nulls = sick"},
    {"k,n\nx,about 5\na,1\n", "k text: 'x' 'a'\nn text: 'about 5' '1'", "is not a number"},
    {"k,n\nx,absent\na,1\n", "k text: 'x' 'a'\nn text: 'absent' '1'", "is not a number"},
    {"k,n\nx,few\na,1\nb,2\nc,3\ny,many\n",
     "k text: 'x' 'a' 'b' 'c' 'y'\nn text: 'few' '1' '2' '3' 'many'", "is not a number"},
    {"k,n\nx,tbc\na,1\n", "k text: 'x' 'a'\nn text: 'tbc' '1'", NULL, "type.n = text"},
    {"k,n\nx,A\na,1\n", "k text: 'x' 'a'\nn text: 'A' '1'", NULL, "type.n = text"},
    {"k,n,m\nx,tbc,tbc\na,1,3\n", "k text: 'x' 'a'\nn integer: - 1\nm integer: - 3", NULL,
     "nulls = tbc"},
    {"n,m\n<0.1,< 5\n1,3\n", "n text: '<0.1' '1'\nm text: '< 5' '3'", NULL,
     "type.n = text\ntype.m = text"},
    {"k,n,m,o\nx,ND,<LOD,BDL\na,1,3,5\n",
     "k text: 'x' 'a'\nn integer: - 1\nm integer: - 3\no integer: - 5", NULL,
     "nulls = ND, <LOD, BDL"},
    {"n,m\n1-2,3-4\n5,6\n7,8\n", "!t.csv:2: this row may be part of the header"},
    {"k,n,m,o\nx,yes,no,maybe\na,1,0,1\n", "!t.csv:2: this row may be part of the header"},
    {"size\nM\n42\n44\n", "!t.csv:2: this row may be part of the header"},
    {"k,tag,tag,n\nx,red,blue,late\na,p,q,1\n", "!t.csv:2: this row may be part of the header"},
    {"k,n,m\nx,NA,\na,1,3\n", "k text: 'x' 'a'\nn integer: - 1\nm integer: - 3"},
    {"k,n,m\nx,absent,late\na,1,3\nb,2,4\n", "!t.csv:2: this row may be part of the header"},
    {"k,n,m\nx,absent,late\na,1,3\nb,2,4\n", TWO_BY_THREE, NULL, "header_rows = 2"},
    {"k,n\n,kg\na,1\n", "k text: - 'a'\nn integer: - 1", NULL, "header_rows = 1\nnulls = kg"},
};

static const Case bodies[] = {
    {"k,n\na,1\n# moved, twice, today\n#restarted\nb,2\n# end\n", CLEAN,
     "t.csv:3: the row is a remark, and was left out (3"},
    {"k,n\na,1\n# moved,\nb,2\n", CLEAN, "remark"},
    {"k,n\n#17,1\n# of items,2\n#18,\n", "k text: '#17' '# of items' '#18'\nn integer: 1 2 -"},
    {"k,n\n#ai,1\n#data science,\n", "k text: '#ai' '#data science'\nn integer: 1 -"},
    {"k,n\na,1\n# of items,\n", "k text: 'a' '# of items'\nn integer: 1 -"},
    {"n\n1\n# moved\n#N/A\n", "n integer: 1 -", "remark"},
    {"k\nred\n#ff0000\n", "k text: 'red' '#ff0000'"},
    {"k,n\na,1\n# x\n", "k text: 'a' '# x'\nn integer: 1 -", "fewer fields", "comment = none"},
    {"k,n\na,1\n-----\nb,2\n===,===\n", CLEAN, "rule of dashes"},
    {"k,j\na,b\n--,-\n", "k text: 'a' '--'\nj text: 'b' '-'"},
    {"k,n\r\na,1\r\n\ufeff\"k\",\"n\"\nb,2\nk,n\n", CLEAN, "t.csv:3: the row repeats the top"},
    {"k,j\na,b\nk,j\n", "k text: 'a'\nj text: 'b'", "repeats"},
    {"k\nk\n", "k text: 'k'"},
    {"t,v\ns,kg\n1,2\nt,v\ns,kg\n3,4\n", "t integer: 1 3\nv integer: 2 4", "repeats"},
    {"Stock of May\nk,n\na,1\nStock of June\nk,n\nb,2\n", CLEAN, "(2 in all)"},
    {"k,n\na,1\nn,k\n2,b\n", "!t.csv:3: a second table"},
    {"k,n\na,1\nb,2\n\nTravel\nwho,nights\nAnn,2\n",
     "!t.csv:5: a second table seems to begin here: Travel\nhint: set last_line = 4"},
    {"k,n\na,1\nb,2\n\nTravel\nwho,nights\nAnn,2\n", CLEAN, NULL, "last_line = 4"},
    {"k,n\na,1\nb,2\n\nx,y,z\nc,1,2\nd,3,4\n", "!t.csv:5: a second table"},
    {"k,j,i\na,b,c\nd,e,f\n\nx,y\ng,h\n", "!t.csv:5: a second table"},
    {"k,j,i\na,b,c\n\nx,y,\ng,h,\n", "k text: 'a' 'x' 'g'\nj text: 'b' 'y' 'h'\ni text: 'c' - -"},
    {"k,j\na,b\nc,d\n\nCity,Country\nOslo,Norway\n", "!t.csv:5: a second table"},
    {"k,j\na,b\nc,d\nCity,Country\nOslo,Norway\n", "!t.csv:4: a second table"},
    {"who,town\nAnn,Oslo\nBo,Rome\n\npet,species\nRex,Dog\n", "!t.csv:5: a second table"},
    {"who,town\nAnn,Oslo\n\nBo,Rome\nCy,Lima\n",
     "who text: 'Ann' 'Bo' 'Cy'\ntown text: 'Oslo' 'Rome' 'Lima'"},
    {"k,j\nid,number\nname,text\nday,date\n",
     "k text: 'id' 'name' 'day'\nj text: 'number' 'text' 'date'"},
    {"k,n,m\na,1,3\nb,2,4\nwho,nights,meals\nc,5,6\n", "!t.csv:4: a second table"},
    {"k,n\na,1\nb,2\nfruit,kilos\nc,5\n", "!t.csv:4: a second table"},
    {"Name,City\nAnn,Oslo\nBo,Rome\n\nPet,Species\nRex,Dog\n", "!t.csv:5: a second table"},
    {"Name,City\nAnn,Oslo\nBo,Rome\n\nx,y,z\np,q,r\n", "!t.csv:5: a second table"},
    {"k,n\na,1\nb,2\nx,Price\nc,5\n", "!t.csv:4: a second table"},
    {"k,n\na,1\nb,2\nnights,who\n5,c\n6,d\n", "!t.csv:4: a second table"},
    {"k,n,j\na,1,p\nb,2,q\nwho,nights\nc,5\n", "!t.csv:4: a second table"},
    {"who,age\nAnn,1\nBo,2\npet,legs\nRex,4\n", "!t.csv:4: a second table"},
    {"k,n\na,1\nb,2\nbird,wing_span\nc,5\n", "!t.csv:4: a second table"},
    {"k,n\na,1\nb,2\nbird,span (cm)\nc,5\n", "!t.csv:4: a second table"},
    {"k,n\na,1\nb,2\nc,3\nbird,girth\nd,5.5\n", "!t.csv:5: a second table"},
    {"k,n\na,1\nb,2\nc,3\nbird,ringed\nd,2024-05-01\n", "!t.csv:5: a second table"},
    {"k,n\nA-1,1\nA-2,2\nB-7,3\nbird,girth\nwren,5\n", "!t.csv:5: a second table"},
    {"k,n\nA-1,1\nA-2,2\nB-7,3\nB-8,lost\nC-1,5\n",
     "k text: 'A-1' 'A-2' 'B-7' 'B-8' 'C-1'\nn text: '1' '2' '3' 'lost' '5'", "is not a number"},
    {"k,n\nTP53,1\nCDK2,2\nMDM4,3\nKRAS,faint\nAKT1,5\n",
     "k text: 'TP53' 'CDK2' 'MDM4' 'KRAS' 'AKT1'\nn text: '1' '2' '3' 'faint' '5'",
     "is not a number"},
    {"key,value\ntabs,1\ncols,2\ngap,3\nmode,fast\nzoom,0.5\n",
     "key text: 'tabs' 'cols' 'gap' 'mode' 'zoom'\nvalue text: '1' '2' '3' 'fast' '0.5'",
     "is not a number"},
    {"key,value\ncols,1\ngap,2\nmode,read_only\nzoom,5\n",
     "key text: 'cols' 'gap' 'mode' 'zoom'\nvalue text: '1' '2' 'read_only' '5'",
     "is not a number"},
    {"k,n\na,1\nb,2\nx,no_data\nc,5\n", "k text: 'a' 'b' 'x' 'c'\nn text: '1' '2' 'no_data' '5'",
     "is not a number"},
    {"Who,Mail\nAnn,a@x.org\nBo,b@x.org\n\nBird,Nest\nWren,Hedge\nOwl,Barn\n",
     "!t.csv:5: a second table"},
    {"Who,Town\nAnn,Oslo\nBo,Rome\nCy,Lima\n\nBird,Ring\nWren,X-17\nOwl,X-9\n",
     "!t.csv:6: a second table"},
    {"Who,Room\nAnn,Hall\nBo,Lab\nCy,Loft\n\nDi,Shed\nEd,B12\nFay,Den\n",
     "Who text: 'Ann' 'Bo' 'Cy' 'Di' 'Ed' 'Fay'\nRoom text: 'Hall' 'Lab' 'Loft' 'Shed' 'B12' "
     "'Den'"},
    {"k,n\na,1\nb,2\nx,many\nc,5\n", "k text: 'a' 'b' 'x' 'c'\nn text: '1' '2' 'many' '5'",
     "is not a number"},
    {"k,n,m\na,1,3\nx,sick,away\nb,2,4\n",
     "k text: 'a' 'x' 'b'\nn integer: 1 - 2\nm integer: 3 - 4", NULL, "nulls = sick, away"},
    {"k,n,m\nAnn,1,3\nBo,2,4\nCy,DQ,DNF\nDi,5,6\n",
     "k text: 'Ann' 'Bo' 'Cy' 'Di'\nn text: '1' '2' 'DQ' '5'\nm text: '3' '4' 'DNF' '6'",
     "is not a number"},
    {"k,j\nIT,Clerk\nIT,Manager\nSales,Manager\nWeb,Clerk\n",
     "k text: 'IT' 'IT' 'Sales' 'Web'\nj text: 'Clerk' 'Manager' 'Manager' 'Clerk'"},
    {"k,j\nIT,Clerk\nSales,Manager\nSales,Owner\n",
     "k text: 'IT' 'Sales' 'Sales'\nj text: 'Clerk' 'Manager' 'Owner'"},
    {"k,j,i\nAnn,IT,Clerk\nBo,Sales,Manager\nCy,Web,Lead\n",
     "k text: 'Ann' 'Bo' 'Cy'\nj text: 'IT' 'Sales' 'Web'\ni text: 'Clerk' 'Manager' 'Lead'"},
    {"k,j\nAnn,IT\n\nBo,Sales\nCy,Sales\n",
     "k text: 'Ann' 'Bo' 'Cy'\nj text: 'IT' 'Sales' 'Sales'"},
    {"k,n\na,1\n\nb,2\n", CLEAN},
    {"k,n\na,1\n\nx,\nb,2\n", "k text: 'a' 'x' 'b'\nn integer: 1 - 2"},
    {"k,n\na,1\n\"\",\"\"\n\"\"\nb,2\n", CLEAN},
};

static const Case footers[] = {
    {"k,n\na,1\nb,2\n\nSource: the register, 2024\n1) Provisional,\n", CLEAN,
     "t.csv:5: the row is taken for a footer, and was left out (2"},
    {"k,n\na,1\nb,2\n(2 rows)\n", CLEAN, "footer"},
    {"k,n\na,1\nb,2\n\n(2 rows affected)\n\nCompletion time: 2025-01-01\n", CLEAN, "footer"},
    {"n,k\n1,a\n2,b\nEOF\n", "n integer: 1 2\nk text: 'a' 'b'", "footer"},
    {"d,k,j,n\n2025-01-01,a,b,5\nClosing balance,,,90\n",
     "d date: 2025-01-01\nk text: 'a'\nj text: 'b'\nn integer: 5", "footer"},
    {"n\n1\n\n2\n\nMade by hand\n", "n integer: 1 - 2", "footer"},
    {"k,n\na,1\nb,2\nTotal records: 2\n", CLEAN, "footer"},
    {"k,n\na,1\nb,2\n* provisional,\n", CLEAN, "footer"},
    {"```csv\nk,n\na,1\nb,2\n```\n", CLEAN, "rule"},
    {"n,k\n1,a\n2,b\nEnd of report,\n", "n integer: 1 2\nk text: 'a' 'b'", "footer"},
    {"n,k\n1,a\n2,b\nabout 9,\n", "n text: '1' '2' 'about 9'\nk text: 'a' 'b' -",
     "is not a number"},
    {"n,k\n1,a\nABC-17\n", "n text: '1' 'ABC-17'\nk text: 'a' -", "fewer fields"},
    {"k,n\na,1\nclaw hammer\n", "k text: 'a' 'claw hammer'\nn integer: 1 -", "fewer fields"},
    {"k,n\nAnn Lee,1\n\nCy Fox,\nDi Poe,\n",
     "!t.csv:4: this row may be a footer, or data: Cy Fox\nhint: set footer = 0 if it is data, or "
     "else footer = 2"},
    {"k,n\nAnn Lee,1\n\nMade by hand,\n", "k text: 'Ann Lee'\nn integer: 1", "footer"},
    {"i,k,n\n1,a,2\n\nno id,b,3\n", "i integer: 1 -\nk text: 'a' 'b'\nn integer: 2 3", NULL,
     "nulls = no id"},
    {"k,n\na,1\n\nb,2\n\nc,3\n\nMade on Monday\n", "k text: 'a' 'b' 'c'\nn integer: 1 2 3",
     "footer"},
    {"k,n\na,1\n\nNote pad,2\n", "k text: 'a' 'Note pad'\nn integer: 1 2"},
    {"k,n\na,1\n\nNote: fragile,2\n", "!t.csv:4: this row may be a footer, or data: Note: fragile"},
    {"k,n\na,1\nNote: call back,\n", "!t.csv:3: this row may be a footer"},
    {"k,n\na,1\nb,2\n\nNote: in thousands,\n", CLEAN, "footer"},
    {"k,n\na,1\nb,2\nNote: in thousands\n", CLEAN, "footer"},
    {"k,n,m\na,1,3\nb,2,4\nNote: in thousands,,\n", TWO_BY_THREE, "footer"},
    {"k,n\na,1\nb,2\n\nSource: census, 2024\n", CLEAN, "footer"},
    {"d,k,n\n2025-01-01,a,5\n\n2025-01-01,Opening balance,1\n2025-01-31,Closing balance,6\n",
     "d date: 2025-01-01\nk text: 'a'\nn integer: 5", "footer"},
    {"d;k;n\n2025-01-01;a;5\nKontostand;;6\n", "d date: 2025-01-01\nk text: 'a'\nn integer: 5",
     "footer"},
    {"k,n,m\na,1,3\nb,2,4\n\nPrinted pages,2\n", "!t.csv:5: this row may be a footer"},
    {"n,k\n1,a\n2,b\nT3,New Balance\n", "n text: '1' '2' 'T3'\nk text: 'a' 'b' 'New Balance'",
     "is not a number"},
    {"k,n\na,1\nBalance,2\n", "k text: 'a' 'Balance'\nn integer: 1 2"},
    {"k,n\na,1\n\nthe end\n", "k text: 'a' 'the end'\nn integer: 1 -", "fewer", "footer = 0"},
    {"k,n\na,1\nb,2\nc,3\nd,4,5\n", CLEAN, NULL, "footer = 2"},
    {" k | n \n---+---\n a | 1\n b | 2\n(2 rows)\n\n", CLEAN, "footer"},
    {" count \n-------\n     3\n(1 row)\n\n", "count integer: 3", "footer"},
    {"+---+---+\n| k | n |\n+---+---+\n| a | 1 |\n| b | 2 |\n+---+---+\n2 rows in set (0.00 sec)\n",
     CLEAN, "footer"},
};

static const Case totals[] = {
    {BILLS "Total,984\n", BILLS_SHOWN, "t.csv:5: the row is the total of the others"},
    {BILLS "-----\nTotal costs:,985\nAverage,328\n\nMade by hand\n", BILLS_SHOWN, "total of"},
    {BILLS "Sum,984\nThe end\n", BILLS_SHOWN, "total of"},
    {"k,n\nTotal,984\na,900\nb,61\nc,23\n\nMade by hand\n", BILLS_SHOWN,
     "t.csv:2: the row is the total"},
    {"k;n\na;1.000\nb;0,5\nSumme;1.000,5\n", "k text: 'a' 'b'\nn decimal: 1000.0 0.5", "total of"},
    {"k,n,avg\na,10,1.5\nb,30,2.5\nTotal,40,2.25\n",
     "k text: 'a' 'b'\nn integer: 10 30\navg decimal: 1.5 2.5", "total of"},
    {"d,t\n2025-01-01,17:30\n2025-01-02,8:00\nTotal,25:30\n",
     "d date: 2025-01-01 2025-01-02\nt time: 17:30:00 08:00:00", "total of"},
    {BILLS "Total: all,984\nTotal: shop,961\nTotal: web,23\nTotal: post,0\n", BILLS_SHOWN,
     "total of"},
    {BILLS "Average,328\n", BILLS_SHOWN, "total of"},
    {BILLS "Row count,3\n", BILLS_SHOWN, "total of"},
    {BILLS "count,3\n", "!t.csv:5: this row may count or average the others, or be data"},
    {BILLS "count,3\n", BILLS_SHOWN, NULL, "totals = drop"},
    {BILLS "count,3\n", "k text: 'a' 'b' 'c' 'count'\nn integer: 900 61 23 3", NULL,
     "totals = keep"},
    {BILLS "Count:,3\n", BILLS_SHOWN, "total of"},
    {BILLS "\nCount,3\n", BILLS_SHOWN, "total of"},
    {"k,n\na,1.5\nb,2.5\nCount,2\n", "k text: 'a' 'b'\nn decimal: 1.5 2.5", "total of"},
    {"k,j\nsize,L\ntint,red\ncut,slim\ncount,3\n", "!t.csv:5: this row may count or average"},
    {"k,n\nPoor,2\nGood,7\nBest,3\nAverage,4\n", "!t.csv:5: this row may count or average"},
    {"n,k\n50,a\n40,b\n90,Subtotal\n5,c\n", "!t.csv:4: this row is the total of"},
    {"n,k\n50,a\n40,b\n7,c\n97,Total\n5,d\n", "!t.csv:5: this row is the total of"},
    {"i,k\n10,a\n20,b\n30,Total\n40,c\n", "i integer: 10 20 30 40\nk text: 'a' 'b' 'Total' 'c'"},
    {"i,k\n0,a\n10,b\n20,c\n30,Total\n40,d\n",
     "i integer: 0 10 20 30 40\nk text: 'a' 'b' 'c' 'Total' 'd'"},
    {BILLS "(Total),984\n", BILLS_SHOWN, "total of"},
    {BILLS "All regions,984\n", BILLS_SHOWN, "total of"},
    {BILLS "Gesamtergebnis,984\n", BILLS_SHOWN, "total of"},
    {BILLS "NULL,984\n", "!t.csv:5: this row has no label, but is the sum"},
    {BILLS "Total,984\nTax,98\n",
     "!t.csv:5: this row is the total of some others, so a sum would count "
     "them twice: Total, 984\nhint: set last_line = 5"},
    {BILLS "Total,984\nTax,98\n", BILLS_SHOWN, "total of", "last_line = 5"},
    {"k,n\na,1\nb,2\nTotal,3\nc,4\n", "k text: 'a' 'b' 'Total' 'c'\nn integer: 1 2 3 4"},
    {BILLS "TRAILER,3\n", BILLS_SHOWN, "total of"},
    {"i,k\n1,a\n2,b\n3,all\n", "i integer: 1 2 3\nk text: 'a' 'b' 'all'", "does not add up"},
    {"i,k\n1,a\n2,b\n3,Total\n", "i integer: 1 2 3\nk text: 'a' 'b' 'Total'", "does not add up"},
    {"k,j,i\na,p,1\nb,q,2\nc,all,3\n",
     "k text: 'a' 'b' 'c'\nj text: 'p' 'q' 'all'\ni integer: 1 2 3", "does not add up"},
    {"i,k,n\n1,a,8\n2,b,2\n3,count,2\n",
     "i integer: 1 2 3\nk text: 'a' 'b' 'count'\nn integer: 8 2 2"},
    {"k,n\na,2\nb,6\nSum 41,8\n", "!t.csv:4: this row may be a total, or be the sum"},
    {"d,k,n\n2020-06-21,a,1\n2021-06-10,a,3\n2024-04-08,Total,4\n",
     "!t.csv:4: this row may be a total"},
    {"k,n\na,1\nb,2\nTotal,3\n", CLEAN, "total of"},
    {BILLS "Average,7\n", "k text: 'a' 'b' 'c' 'Average'\nn integer: 900 61 23 7"},
    {"k,y,n\na,2023,5\nTotal,2023,3\n", "k text: 'a' 'Total'\ny integer: 2023 2023\nn integer: 5 3",
     "does not add up"},
    {"k,n\n,984\na,900\nb,61\nc,23\n", "!t.csv:2: this row has no label"},
    {"k,n\n,984\na,900\nb,61\nc,23\n", BILLS_SHOWN, NULL, "totals = drop"},
    {BILLS ",5\n", "k text: 'a' 'b' 'c' -\nn integer: 900 61 23 5", NULL, "totals = drop"},
    {BILLS "Total,64\n", "k text: 'a' 'b' 'c' 'Total'\nn integer: 900 61 23 64", "does not add up"},
    {"i,k,n\n1,a,120\n2,b,75\n3,Total,64\n",
     "i integer: 1 2 3\nk text: 'a' 'b' 'Total'\nn integer: 120 75 64", "does not add up"},
    {"k,n,rank\na,120,1\nb,75,2\nTotal,64,3\n",
     "k text: 'a' 'b' 'Total'\nn integer: 120 75 64\nrank integer: 1 2 3", "does not add up"},
    {"k,n\nTotal Recall,261\na,100\nb,50\n",
     "k text: 'Total Recall' 'a' 'b'\nn integer: 261 100 50", "does not add up"},
    {"k,n\na,1\nTotal,1\nb,2\n", "k text: 'a' 'Total' 'b'\nn integer: 1 1 2"},
    {BILLS "Total,2000\n", "!t.csv:5: this row is labelled as a total and exceeds every other"},
    {BILLS "Total,2000\n", BILLS_SHOWN, NULL, "totals = drop"},
    {BILLS "Total,984\n", "k text: 'a' 'b' 'c' 'Total'\nn integer: 900 61 23 984", NULL,
     "totals = keep"},
    {"k,n\na,500\nb,400\nSubtotal,900\nc,20\nd,30\nSubtotal,50\n",
     "!t.csv:4: this row is the total of some others"},
    {"k,n\na,5\nb,4\nSubtotal,9\nc,20\nd,30\nSubtotal,50\n", "!t.csv:4: this row is the total of"},
    {"k,n\na,1\nb,2\nSubtotal,3\nc,2\nd,2\nSubtotal,4\ne,1\n",
     "!t.csv:4: this row is the total of"},
    {"g,k,n\nN,a,50\nN,b,40\nN,Total,90\nS,c,20\n", "!t.csv:4: this row is the total of"},
    {"k,g,n\na,N,50\nb,N,40\nSubtotal,North,90\nc,S,20\nd,S,5\nSubtotal,South,25\ne,W,1\n",
     "!t.csv:4: this row is the total of"},
    {"k,n\nAnn,50\nAnn Total,50\nBo,20\nBo Total,20\nCy,7\nCy Total,7\nDi,1\n",
     "!t.csv:3: this row is the total of"},
    {"k,n\nTotal north,90\na,50\nb,40\nTotal south,25\nc,20\nd,5\n",
     "!t.csv:2: this row is the total of"},
    {"k,n\na,1\nb,2\nSubtotal,3\nc,4\n", "!t.csv:4: this row is the total of"},
    {"y,n\n2024,50\n2024,40\n2024 Total,90\n2025,5\n2025,6\n",
     "!t.csv:4: this row is the total of"},
    {BILLS " (Total) ,984\nd,5\n", "!t.csv:5: this row is the total of"},
    {BILLS ",984\nd,5\n", "!t.csv:5: this row is the total of"},
    {BILLS "*,984\nd,5\n", "!t.csv:5: this row is the total of"},
    {BILLS "Subtotal,984\nd,16\nTotal,1000\n", "!t.csv:5: this row is the total of", NULL,
     "totals = drop"},
    {"k,n\nNorth,90\na,50\nb,40\nSouth,25\nc,20\nd,5\nGrand Total,115\n",
     "!t.csv:8: this row is a total, and there are subtotals"},
    {"g,k,n\nN,a,50\nN,b,40\nN,NULL,90\nS,c,20\nS,NULL,20\nNULL,NULL,110\n",
     "!t.csv:7: this row is a total, and there are subtotals"},
    {"k,j,n\na,p,50\nb,q,40\nTotal Recall,r,90\nc,s,5\n",
     "k text: 'a' 'b' 'Total Recall' 'c'\nj text: 'p' 'q' 'r' 's'\nn integer: 50 40 90 5"},
    {"k,n\na,50\nall,7\nb,9\nall,5\nc,20\nd,10\nall,30\ne,1\n",
     "k text: 'a' 'all' 'b' 'all' 'c' 'd' 'all' 'e'\nn integer: 50 7 9 5 20 10 30 1"},
    {"k,n\na,20\nb,10\nall,30\nc,9\nall,5\nd,8\nall,7\ne,1\n",
     "k text: 'a' 'b' 'all' 'c' 'all' 'd' 'all' 'e'\nn integer: 20 10 30 9 5 8 7 1"},
    {"g,k,n\nN,Total,90\nN,f,50\nN,m,40\nS,Total,25\nS,f,20\nS,m,5\n",
     "g text: 'N' 'N' 'N' 'S' 'S' 'S'\nk text: 'Total' 'f' 'm' 'Total' 'f' 'm'\nn integer: 90 50 "
     "40 25 20 5",
     "does not add up"},
    {BILLS "Total Recall,984\n", "!t.csv:5: this row may be a total, or be the sum"},
    {"k,n\nTotal Recall,984\na,900\nb,61\nc,23\n", "!t.csv:2: this row may be a total"},
    {"k,j,n\na,p,50\nb,q,40\nTotal,France,90\n", "!t.csv:4: this row may be a total"},
    {"k,n\na,10.5\nb,20.5\nGrand Total,15.2\n", "!t.csv:4: this row is labelled as a total, but"},
    {BILLS "Total Expenses,984\n", BILLS_SHOWN, "total of"},
    {"k,n,m\na,10,30\nb,20,40\nTotal Fleet,30,70\n",
     "k text: 'a' 'b'\nn integer: 10 20\nm integer: 30 40", "total of"},
    {BILLS ",984\n", "!t.csv:5: this row has no label, but is the sum"},
    {BILLS ",5\n", "k text: 'a' 'b' 'c' -\nn integer: 900 61 23 5"},
    {"k,n\n,3,Grand total\na,1\nb,2\n", "!set totals = drop"},
    {"k,n\n,3,Grand total\na,1\nb,2\n", CLEAN, NULL, "totals = drop"},
};

static const Case habits[] = {
    {"n,k\n1, a\n2, b\n", "n integer: 1 2\nk text: 'a' 'b'"},
    {"k,n\n a ,1\n b ,2\n", CLEAN, "spaces pad the cells of column 1"},
    {"k,n\n\"a  \",1\n\"abc\",2\n   ,3\n", "k text: 'a' 'abc' -\nn integer: 1 2 3", "spaces pad"},
    {"k,    j\nabc,  \"x, y\"\na,    z\n", "k text: 'abc' 'a'\nj text: 'x, y' 'z'", "spaces pad"},
    {"k,n\na,1\nb ,2\nabc,3\n", "k text: 'a' 'b ' 'abc'\nn integer: 1 2 3"},
    {"k,n\na,1\nb ,2\nabc,3\n", "k text: 'a' 'b' 'abc'\nn integer: 1 2 3", NULL, "trim = yes"},
    {"k\n a \nbcde\na\n", "k text: ' a ' 'bcde' 'a'", "t.csv:2: this value has spaces around it"},
    {"n, k\n1, a\n", "n integer: 1\nk text: ' a'", NULL, "trim = no"},
    {"k,n\n\"a \\\"b\\\", c\",1\n\"d\\\\\",2\n", "k text: 'a \"b\", c' 'd\\'\nn integer: 1 2",
     "backslash"},
    {"k,n\n\"C:\\dir\\\",1\n", "k text: 'C:\\dir\\'\nn integer: 1"},
    {"k,n\n\"a \\\"b\\\"\",1\n", "!set escape = backslash", NULL, "escape = quote"},
    {"  PID CMD\n    1 init  splash\n  204 it's \"odd\n",
     "PID integer: 1 204\nCMD text: 'init  splash' 'it's \"odd'", NULL, "delimiter = whitespace"},
    {"Disk Used Mounted on\nsda    12 /\n",
     "Disk text: 'sda'\nUsed integer: 12\nMounted on text: '/'", NULL, "delimiter = whitespace"},
    {"k     n\n----- --\n\"a\"   1\n# a long remark\nb\t2\n\n(2 rows affected)\n", CLEAN, "footer",
     "delimiter = whitespace"},
    {"BOX ID   AGE          PORT   NAME\nf00dcafe two days ago 80     web\nbeefcafe an hour        "
     "     db\n",
     "BOX ID text: 'f00dcafe' 'beefcafe'\nAGE text: 'two days ago' 'an hour'\nPORT integer: 80 "
     "-\nNAME text: 'web' 'db'",
     NULL, "delimiter = whitespace"},
    {"n   k        m\n--- -------- --\n  1 Zoë Lee   3\n  2           4\n",
     "n integer: 1 2\nk text: 'Zoë Lee' -\nm integer: 3 4", "rule", "delimiter = whitespace"},
    {"        n    m\nMem:   10    3\nSwap: 200    4\n",
     "column1 text: 'Mem:' 'Swap:'\nn integer: 10 200\nm integer: 3 4", NULL,
     "delimiter = whitespace"},
    {"k       n m\na 1     3\nb 2     4\n", TWO_BY_THREE, NULL, "delimiter = whitespace"},
    {"  PID CMD   TTY\n    1 init  ?\n", "PID CMD   TTY text: '1 init  ?'",
     "set delimiter = whitespace"},
    {"n k\n1 5 a\n2 6 b\n", "column1 integer: 1 2\nn integer: 5 6\nk text: 'a' 'b'",
     "one name short", "delimiter = whitespace"},
    {"n k\n1 Ann Lee\n2 Bo Li\n", "n integer: 1 2\nk text: 'Ann Lee' 'Bo Li'", NULL,
     "delimiter = whitespace"},
    {"total 8\n-rw 1 a b\n-rw 2 c\n",
     "column1 text: '-rw' '-rw'\ncolumn2 integer: 1 2\ncolumn3 text: 'a b' 'c'", "typed like",
     "delimiter = whitespace\nskip = 1"},
};

enum { LONG_ROWS = 60000 }; /* two parts, and far more than the sample */

/* Compares the row count, or else the error. */
static void check_long_file(Rig *rig, const char *top, const char *bottom, int more_rows,
                            const char *fault)
{
    g_autoptr(GString) file = g_string_new(top);
    for (int row = 0; row < LONG_ROWS; row++)
        g_string_append(file, "\"abcdef\",2\n");
    rig_write(rig, "t.csv", g_string_append(file, bottom)->str);
    if (fault) {
        ASSERT_FAILS(rig, "t", fault);
        return;
    }
    const Table *table = rig_open(rig, "t");
    g_assert_cmpint(table->row_count, ==, LONG_ROWS + more_rows);
    g_assert_cmpint(table->columns[1].ptype.type.kind, ==, TYPE_INTEGER);
    table_unref(table);
}

static void test_long_files(void)
{
    g_autoptr(Rig) rig = rig_new("");
    check_long_file(rig, "k,n\n", "k,n\n# remark\nTotal,120000\n\nMade by hand\n", 0, NULL);
    check_long_file(rig, "k,n\nTotal,120000\n", "", 0, NULL);
    check_long_file(rig, "k,n\n", "\"a \\\"late\\\", quote\",1\n", 1, NULL);
    check_long_file(rig, "k,n\n", "\nwho,nights\nAnn,2\n", 0, "t.csv:60003: a second table");
    g_autoptr(GString) padded = g_string_new("Total,120000\n");
    for (int row = 0; row < 5 * LONG_ROWS; row++)
        g_string_append(padded, ",\n");
    check_long_file(rig, "k,n\n", padded->str, 0, NULL);
    /* Each of these files is the one before it, and a little more. */
    check_long_file(rig, "k,n\n", "", 0, NULL);
    check_long_file(rig, "k,n\n", "Total,120000\n", 0, NULL);
    check_long_file(rig, "k,n\n", "Total,120000\na,1\n", 0,
                    "t.csv:60002: this row is the total of");
    check_long_file(rig, "k,n\n", "Total,7\na,1\n", 2, NULL);
    check_long_file(rig, "k,n\n", "Total,7\na,1\n\n", 2, NULL);
    check_long_file(rig, "k,n\n", "Total,7\na,1\n\nThe end\n", 2, NULL);
    check_long_file(rig, "k,n\n", "Total,7\na,1\n\nThe end\nb,1\n", 4, NULL);
    check_long_file(rig, "k,n\n", "\"North total\",120000\r\na,1\n", 0,
                    "t.csv:60002: this row is the");
    check_long_file(rig, "k,n\n", "Item,Price\na,1\n", 0, "t.csv:60002: a second table");
}

/* A row within a table, far below its top. */
static void check_deep_row(Rig *rig, const char *header, const char *row, const char *deep,
                           const char *fault)
{
    enum { ROWS = 20000 };
    g_autoptr(GString) file = g_string_new(header);
    for (int i = 0; i < ROWS; i++)
        g_string_append(file, row);
    rig_write(rig, "t.csv", g_string_append(g_string_append(file, deep), row)->str);
    ASSERT_FAILS(rig, "t", fault);
}

static void test_deep_rows(void)
{
    static const char *const subtotals[] = {
        "2024,north,Total,7,40000\n", "2024,north,shop,Total,40000\n",
        "2024,north,shop,7 Total,40000\n", "2024,north, Subtotal ,,40000\n"};
    g_autoptr(Rig) rig = rig_new("");
    for (size_t i = 0; i < G_N_ELEMENTS(subtotals); i++)
        check_deep_row(rig, "y,g,k,m,n\n", "2024,north,shop,7,2\n", subtotals[i],
                       "t.csv:20002: this row is the total of");
    check_deep_row(rig, "k,j\n", "Annabel,Trondheim\n", "City,Country\n",
                   "t.csv:20002: a second table");
}

static void test_names_deep_in_a_list_of_words(void)
{
    enum { ROWS = 20000 };
    g_autoptr(Rig) rig = rig_new("");
    g_autoptr(GString) file = g_string_new("english,french\n");
    for (int i = 0; i < ROWS; i++)
        g_string_append(file, "abandon,abandonner\n");
    g_string_append(file, "city,ville\nclay,argile\ncost,frais\ncountry,pays\ncow,vache\n");
    rig_write(rig, "t.csv", file->str);
    const Table *table = rig_open(rig, "t");
    g_assert_cmpint(table->row_count, ==, ROWS + 5);
    table_unref(table);
}

static void test_wide_totals(void)
{
    static const char *const rows[][2] = {
        {"k", "n"}, {"a", "50"}, {"b", "40"}, {"Total", "90"}, {"c", "5"}};
    g_autoptr(Rig) rig = rig_new("");
    g_autoptr(GString) file = g_string_new(NULL);
    for (size_t row = 0; row < G_N_ELEMENTS(rows); row++) {
        g_string_append(file, rows[row][0]);
        for (int column = 1; column < 100; column++)
            g_string_append(file, row == 3 ? "," : row ? ",x" : ",j");
        g_string_append_printf(file, ",%s\n", rows[row][1]);
        rig_write(rig, "t.csv", file->str);
        if (row == 3) {
            const Table *table = rig_open(rig, "t");
            g_assert_cmpint(table->row_count, ==, 2);
            table_unref(table);
        }
    }
    ASSERT_FAILS(rig, "t", "t.csv:4: this row is the total of");
}

int main(int argc, char **argv)
{
    static const Group groups[] = {GROUP(tops),    GROUP(headers), GROUP(subheaders), GROUP(bodies),
                                   GROUP(footers), GROUP(totals),  GROUP(habits)};
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(groups); i++)
        g_test_add_data_func(groups[i].name, &groups[i], test_group);
    g_test_add_func("/reading/long files", test_long_files);
    g_test_add_func("/reading/deep rows", test_deep_rows);
    g_test_add_func("/reading/names deep in a list of words", test_names_deep_in_a_list_of_words);
    g_test_add_func("/reading/wide totals", test_wide_totals);
    return g_test_run();
}
