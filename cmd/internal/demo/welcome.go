package demo

import (
	"context"
	"io"
	"text/template"
	"time"

	"wardn/access"
	"wardn/actors/control"
	"wardn/actors/control/callers"
	"wardn/persistence"
)

// tokenName marks the operator's token that each start prints, in place of the last start's.
const tokenName = "demo"

var welcome = template.Must(template.New("").Parse(`
The dashboard is at {{.URL}} and the reference at {{.URL}}/docs.
Sign in as {{.Admin}} or {{.Operator}}.
Paste this into another shell:

export KEY={{.Key}}
export TOKEN={{.Token}}
export TENANT={{.Tenant}}
export ZONE={{.Zone}}
export USER={{.User}}
export DOOR={{.Door}}
export READER={{.Reader}}

# Book a visit for today.
curl -X POST -H "X-API-Key: $KEY" -H 'Content-Type: application/json' \
  -d '{"userId":"'$USER'","zoneId":"'$ZONE'","externalId":"booking-1",
       "validFrom":"{{.From}}","validTo":"{{.To}}",
       "credentials":[{"type":"qrCode","value":"QR-VISIT-0042"}]}' \
  {{.URL}}/api/v1/provisioning/access-rights

# Show the code at the door, and read what happened there.
curl -X POST -H "X-API-Key: $KEY" -H 'Content-Type: application/json' \
  -d '{"type":"qrCode","value":"QR-VISIT-0042"}' \
  {{.URL}}/api/v1/simulator/identification-devices/$READER/present
curl -H "X-API-Key: $KEY" "{{.URL}}/api/v1/activity-logs?userId=$USER"

`))

// Welcome prints what to try.
func (d *Demo) Welcome(ctx context.Context, out io.Writer) error {
	token, err := d.operatorToken(ctx)
	if err != nil {
		return err
	}
	today := time.Now().UTC().Truncate(24 * time.Hour)
	return welcome.Execute(out, map[string]any{
		"URL": d.URL, "Key": AcmeKey, "Token": token, "Admin": AdminEmail + " / " + AdminPassword, "Operator": OperatorEmail + " / " + OperatorPassword,
		"Tenant": ID(Tenant, 1), "Zone": ID(Zone, 1), "User": ID(User, 1), "Door": ID(Door, 1), "Reader": ID(Reader, 1),
		"From": today.Format(time.RFC3339), "To": today.AddDate(0, 0, 2).Format(time.RFC3339),
	})
}

// operatorToken returns "" if the operator's account has been deleted.
func (d *Demo) operatorToken(ctx context.Context) (string, error) {
	return control.Do(ctx, d.Env, "sign the demo's operator in", control.Change[string]{Apply: func(ctx context.Context, tx *control.Tx) (string, error) {
		operator, err := persistence.Accounts.Find(ctx, tx.Tx, tx.Scope, persistence.WithEmail(OperatorEmail))
		if operator == nil {
			return "", err
		}
		earlier, err := persistence.Secrets.IDs(ctx, tx.Tx, tx.Scope, persistence.SecretsOf(operator.ID, access.SecretToken), persistence.WithName(tokenName))
		for _, id := range earlier {
			persistence.Secrets.Delete(tx.Tx, id)
		}
		secret, text := access.NewSecret(access.SecretToken, operator.ID, tx.Now, new(tx.Now.Add(callers.LoginLifetime)))
		secret.Name = tokenName
		control.Insert(tx, persistence.Secrets, secret)
		return text, err
	}})
}
