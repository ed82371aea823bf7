package persistence

import (
	"strings"
	"testing"
	"unicode"

	"wardn/access"
	"wardn/persistence/pgtest"
)

// firstRelease is the schema of release 0.1.0.
var firstRelease = Versions{Schema: 4}

// inLocale returns the owner's URL of a new database with a locale.
func inLocale(t *testing.T, locale string) string {
	ownerURL, _ := pgtest.Database(t)
	owner := connectTo(t, ownerURL)
	name := owner.conn.Config().Database
	owner.exec("CREATE DATABASE " + name + "_locale TEMPLATE template0 ENCODING 'UTF8' LOCALE '" + locale + "'")
	return strings.Replace(ownerURL, "/"+name, "/"+name+"_locale", 1)
}

func TestNamesAreFoundInPlainLettersInAnyLocale(t *testing.T) {
	spellings := [][2]string{
		{"Bjørn", "bjorn"}, {"Łukasz", "lukasz"}, {"Weiß", "weiss"}, {"GROẞ", "gross"}, {"Ærø", "aero"}, {"Œuvray", "oeuvray"},
		{"Đorđević", "dordevic"}, {"Þórður", "thordur"}, {"Yıldız", "yildiz"}, {"İPEK", "ipek"}, {"Ħamrun", "hamrun"},
		{"ÉMILE", "emile"}, {"Ǿsten", "osten"}, {"Ĳssel", "ijssel"}, {"Ｗｉｄｅ", "wide"}, {"O’Brien", "o'brien"}, {"Nguyễn", "nguyen"},
		{"ЖУКОВ", "жуков"}, {"ΟΔΥΣΣΈΑΣ", "οδυσσεας"}, {"Hof\u00admann", "hofmann"}, {"Saint–Just", "saint-just"},
	}
	for _, locale := range []string{"C", "C.UTF-8"} {
		t.Run(locale, func(t *testing.T) {
			// The names are in the indexes before the upgrade.
			ownerURL, tenant := inLocale(t, locale), access.NewID()
			if err := migrateTo(t.Context(), ownerURL, firstRelease, noLog); err != nil {
				t.Fatal(err)
			}
			owner := connectTo(t, ownerURL)
			owner.exec("INSERT INTO tenants VALUES ($1, '', '', now())", tenant)
			for _, pair := range spellings {
				owner.exec("INSERT INTO users SELECT new_id(), $1, '', unnest($2::text[]), '', '', now()", tenant, pair[:])
				owner.exec("INSERT INTO zones SELECT new_id(), $1, unnest($2::text[]), '', '', 'UTC', now()", tenant, pair[:])
			}
			db := openMigrated(t, ownerURL)

			for _, pair := range spellings {
				for _, text := range pair {
					found, err := SearchNames(t.Context(), db, access.Everywhere, tenant, text, 10)
					if err != nil || len(found) != 4 {
						t.Errorf("%q finds %d of 2 users and 2 zones: %v", text, len(found), err)
					}
				}
			}

			var capitals, small []string
			for r := range rune(0x10000) {
				if unicode.IsUpper(r) && unicode.In(r, unicode.Latin, unicode.Greek, unicode.Cyrillic, unicode.Armenian) {
					capitals, small = append(capitals, string(r)), append(small, string(unicode.ToLower(r)))
				}
			}
			apart := owner.texts(`SELECT capital FROM unnest($1::text[], $2::text[]) AS letter(capital, small)
				WHERE search_words(capital) <> search_words(small)`, capitals, small)
			if len(apart) > 0 {
				t.Errorf("%d capitals are not found by their small letters: %v", len(apart), apart)
			}
		})
	}
}
