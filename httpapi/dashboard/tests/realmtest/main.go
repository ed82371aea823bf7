// Realmtest runs the OpenID provider of the browser tests, and prints its URL.
package main

import (
	"fmt"
	"log"
	"net"
	"net/http"

	"wardn/httpapi/oidc/providertest"
)

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	issuer := "http://" + listener.Addr().String()
	provider := providertest.New(issuer, "http://127.0.0.1/app/signed-in")
	fmt.Println("the realm is listening on", issuer)
	log.Fatal(http.Serve(listener, provider))
}
