package shop;

/** Calls {@code unit} through a subclass, so its class file does not name the class that declares it. */
public class Till {
    public String label(BulkStock stock) {
        return stock.unit(1);
    }
}
